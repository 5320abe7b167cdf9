#!/usr/bin/env bash
# Builds castnn, compiles the digits sample with it, and classifies handwritten digits.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/build.sh castnn
set -x
build/bin/castnn compile samples/digits/digits.onnx -o build/digits
gcc samples/digits/classify.c -I build/digits build/digits/libdigits.a -lm -lpthread -ldl \
  -o build/classify-digits
build/classify-digits
