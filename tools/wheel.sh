#!/usr/bin/env bash
# Builds a manylinux_2_28 wheel into the given folder, by default dist/, and has auditwheel check it.
set -euo pipefail
out=$(realpath -m "${1:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."

tools/setup.sh build wheel
export PATH=$PWD/.venv/bin:$PATH
zig=$(python -c 'import ziglang; print(*ziglang.__path__)')/zig
unchecked=$(mktemp -d)
trap 'rm -r "$unchecked"' EXIT
python -m pip wheel . --no-deps --wheel-dir "$unchecked" \
  --config-settings build-dir=build-manylinux \
  --config-settings cmake.define.CASTNN_MANYLINUX_ZIG="$zig"
auditwheel repair --plat "manylinux_2_28_$(uname -m)" --only-plat --wheel-dir "$out" "$unchecked"/*.whl
