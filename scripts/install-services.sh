#!/usr/bin/env bash
# Installs the programs that the tests drive: Chromium, Redis, PostgreSQL, HAProxy and pdfLaTeX. Needs root on Debian.
# With --if-possible it only says what is missing where it cannot.
set -euo pipefail

missing=()
command -v chromium-headless-shell >/dev/null || missing+=(chromium-headless-shell)  # Any Chromium does, but costs more.
command -v redis-server >/dev/null || missing+=(redis-server)
command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || missing+=(postgresql)
command -v haproxy >/dev/null || [ -x /usr/sbin/haproxy ] || missing+=(haproxy)
command -v pdflatex >/dev/null || missing+=(texlive-latex-base)
[ ${#missing[@]} -eq 0 ] && exit 0

if [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq && apt-get install -y -qq --no-install-recommends "${missing[@]}" && exit 0
fi
echo "Missing: ${missing[*]}. The tests that need them are skipped, and listed at the end."
echo "On Debian, this enables them: sudo scripts/install-services.sh"
[ "${1:-}" = --if-possible ]
