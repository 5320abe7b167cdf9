#!/bin/sh
# Builds the digits sample for a Cortex-M4 in the folder OUT, and runs it under QEMU.
# usage: run.sh OUT
set -eu
here=$(dirname "$0")
out=$1
set -- -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16

"${CASTNN:-castnn}" compile "$here/../digits/digits.onnx" -o "$out/digits" --target generic \
  --cxx arm-none-eabi-g++ --cxxflags "$*" --weights-section .weights

arm-none-eabi-gcc "$@" -O2 -nostartfiles -T "$here/board.ld" -Wl,--gc-sections -I "$out/digits" \
  "$here/main.c" "$here/board.c" "$out/digits/libdigits.a" -lm -o "$out/digits.elf"

qemu-system-arm -M mps2-an386 -display none -semihosting -kernel "$out/digits.elf"
