#!/usr/bin/env bash
# Installs whatever is missing for the named groups: build, wheel, test, lint, models.
# System packages come from debian-packages.txt. Python packages go into a virtual environment
# that .venv links to; it lives in the user's cache, so that every checkout shares it.
set -euo pipefail
cd "$(dirname "$0")/.."

install_system_packages() {
  local wanted=() missing=() group package
  for group in "$@"; do
    mapfile -t -O "${#wanted[@]}" wanted < <(
      awk -v group="$group" '$1 == group { for (i = 2; i <= NF; i++) print $i }' \
        tools/debian-packages.txt)
  done
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ! grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
    echo "This is not Debian 12. If a step below fails, install your system's equivalents of:" >&2
    echo "${missing[*]}" | fold -s -w 96 | sed 's/^/    /' >&2
    return 0
  fi
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_python_packages() {
  if [[ ! -x .venv/bin/pip ]]; then
    local venv=${XDG_CACHE_HOME:-$HOME/.cache}/castnn/venv
    [[ -x $venv/bin/pip && -x $venv/bin/python ]] || python3 -m venv --clear "$venv"
    ln -sfnT "$venv" .venv
  fi
  .venv/bin/python -m pip install --quiet "$@"
}

requirements=()
for group in "${@:-}"; do
  case $group in
    build) ;;
    wheel) requirements+=(--requirement tools/requirements-wheel.txt) ;;
    test | lint) requirements+=(--requirement tools/requirements.txt) ;;
    models) requirements+=(--requirement tools/requirements-models.txt) ;;
    *) echo "usage: tools/setup.sh build|wheel|test|lint|models..." >&2 && exit 2 ;;
  esac
done
install_system_packages "$@"
((${#requirements[@]} == 0)) || install_python_packages "${requirements[@]}"
