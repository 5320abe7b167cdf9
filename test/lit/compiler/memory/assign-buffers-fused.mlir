// A fused group's tasks run at once, so it is taken apart if it would write the state it reads.
// RUN: castnn-opt %s --castnn-select-algorithms=target=x86-avx2 > %t
// RUN: FileCheck %s --check-prefix=FUSED < %t
// FUSED: graph.depth_first

// RUN: castnn-opt %t --graph-assign-buffers | FileCheck %s --implicit-check-not=graph.depth_first \
// RUN:   --implicit-check-not=graph.schedule
// CHECK: graph.conv {{.*}}<arena
// CHECK: graph.conv {{.*}}<output 0,

// The layers then get schedules of their own, and a launch each.
// RUN: castnn-opt %t --castnn-lower | FileCheck %s --check-prefix=KERNELS
// KERNELS: kernel.operation {{.*}}algorithm = "depthwise"
// KERNELS: kernel.operation {{.*}}algorithm = "pointwise"

// Without state it stays.
// RUN: sed 's/, state = 0//' %t | castnn-opt --graph-assign-buffers \
// RUN:   | FileCheck %s --check-prefix=STATELESS
// STATELESS:     graph.depth_first {{.*}}<output 0,
// STATELESS-NOT: graph.places

!t = tensor<1x48x48x16xf32>
func.func @model(%x: !t {graph.port = #graph.port<name = "x", dtype = 1, state = 0>}) -> !t {
  %filter = graph.constant dense<0.5> : tensor<16x3x3x1xf32>
  %project = graph.constant dense<0.5> : tensor<16x1x1x16xf32>
  %0 = graph.conv %x, %filter strides [1, 1] dilations [1, 1] pads [1, 1] groups 16
      : !t, tensor<16x3x3x1xf32> -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %1 = graph.conv %0, %project strides [1, 1] dilations [1, 1] pads [0, 0] groups 1
      : !t, tensor<16x1x1x16xf32> -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return %1 : !t
}
