#!/usr/bin/env bash
# ruff on everything; mypy and import-linter on the source; ESLint and the JSDoc types on the page.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD bin=$PWD/.venv/bin

"$bin/ruff" check .
"$bin/ruff" format --check .

# Neither mypy nor import-linter can follow setuptools' mapping of folders into the namespace, so lay it out for them.
scratch=$root/build/lint
rm -rf "$scratch/retentia" && mkdir -p "$scratch/retentia" && ln -s "$root"/library/* "$scratch/retentia"
for folder in backend frontend migrations shared worker; do ln -s "$root/$folder" "$scratch/retentia/$folder"; done
(cd "$scratch" && "$bin/mypy" --config-file "$root/pyproject.toml" --cache-dir "$root/.mypy_cache" -p retentia)
(cd "$scratch" && "$bin/lint-imports" --config "$root/pyproject.toml" --no-cache --no-logo)

[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
# The page is checked against types made afresh from the API, so they are never stale.
"$bin/python" scripts/openapi.py > build/openapi.json
npx --no-install openapi-typescript build/openapi.json --properties-required-by-default > build/api.d.ts
npm run --silent lint
