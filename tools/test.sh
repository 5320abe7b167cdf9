#!/usr/bin/env bash
# Installs what the tests need, builds everything, and runs the unit, lit and end-to-end tests.
# Arguments go to pytest. With --full, long suites run whole, and trained models are downloaded.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/setup.sh build test
[[ " $* " != *" --full "* ]] || tools/setup.sh models
tools/build.sh

status=0
ctest --test-dir build --output-on-failure --no-tests=error -j "$(nproc)" || status=$?
.venv/bin/python -m pytest -q -n "$(nproc)" --dist worksteal "$@" || status=$?
exit "$status"
