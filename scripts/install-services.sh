#!/usr/bin/env bash
# Installs the programs that the tests drive. Chromium, Redis, PostgreSQL, HAProxy and pdfLaTeX need root on Debian.
# SeaweedFS and Kustomize come from conda-forge into .venv/services, and need micromamba, mamba or conda.
# With --if-possible it only says what is missing where it cannot.
set -euo pipefail
services=$(cd "$(dirname "$0")/.." && pwd)/.venv/services

debian=()
command -v chromium-headless-shell >/dev/null || debian+=(chromium-headless-shell)  # Any Chromium does, but costs more.
command -v redis-server >/dev/null || debian+=(redis-server)
command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || debian+=(postgresql)
command -v haproxy >/dev/null || [ -x /usr/sbin/haproxy ] || debian+=(haproxy)
command -v pdflatex >/dev/null || debian+=(texlive-latex-base)
if [ ${#debian[@]} -gt 0 ] && [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq && apt-get install -y -qq --no-install-recommends "${debian[@]}" && debian=()
fi

conda=()
(PATH=$services/bin:$PATH && command -v weed && command -v kustomize) >/dev/null || conda=(seaweedfs kustomize)
if [ ${#conda[@]} -gt 0 ] && installer=$(command -v micromamba || command -v mamba || command -v conda); then
  rm -rf "$services"
  "$installer" create --yes --quiet --prefix "$services" --override-channels --channel conda-forge "${conda[@]}" && conda=()
fi

[ $((${#debian[@]} + ${#conda[@]})) -eq 0 ] && exit 0
[ ${#debian[@]} -eq 0 ] || echo "Missing: ${debian[*]}. On Debian, this installs them: sudo scripts/install-services.sh"
[ ${#conda[@]} -eq 0 ] || echo "Missing: ${conda[*]}. Put them on the PATH, or install micromamba and run this again."
echo "The tests that need them are skipped, and listed at the end."
[ "${1:-}" = --if-possible ]
