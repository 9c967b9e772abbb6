#!/usr/bin/env bash
# The quick tests, with the oldest version of each dependency that pyproject.toml allows. It downloads them.
set -euo pipefail
cd "$(dirname "$0")/.."
oldest=build/oldest uv=.venv/bin/uv

.venv/bin/pip install --quiet uv
$uv venv --quiet --clear --python .venv/bin/python $oldest
$uv pip compile --quiet --python $oldest --resolution lowest-direct --no-deps pyproject.toml > $oldest/pins.txt
$uv pip install --quiet --python $oldest --constraint $oldest/pins.txt -e '.[dev]'
$oldest/bin/pytest -n 2 --dist worksteal -m "not faults" tests/{shared,library/models} tests/backend/test_{api,accounts,datasets,reports}.py \
  tests/worker/engine/test_{analysis,pretrained,trainer}.py "$@"
