#!/usr/bin/env bash
# Installs what the build needs, and builds the named targets, or all of them, in build/.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/setup.sh build
[[ -f build/build.ninja ]] || cmake -S . -B build -G Ninja
ninja -C build -j "$(nproc)" "$@"
