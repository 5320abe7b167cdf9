// A pass takes its target from its option, or else from the module.
// RUN: castnn-opt %s --castnn-select-algorithms=target=arm-neon > %t
// RUN: castnn-opt %t --castnn-schedule | FileCheck %s
// CHECK: #graph.target<name = "arm-neon", precision = fp32>

// RUN: not castnn-opt %t --castnn-schedule=target=opencl 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: error: the module was selected for arm-neon

// RUN: not castnn-opt %s --castnn-schedule=target=z80 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: unknown target 'z80'; the targets are native, opencl,

// RUN: not castnn-opt %s --castnn-select-algorithms=conv-algorithm=fft 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ALGORITHM
// ALGORITHM: error: unknown convolution algorithm 'fft'

func.func @model() { return }
