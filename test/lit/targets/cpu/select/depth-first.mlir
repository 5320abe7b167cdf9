// RUN: castnn-opt %s --castnn-select-algorithms=target=x86-avx2 --graph-plan-memory | FileCheck %s
// RUN: castnn-opt %s --castnn-select-algorithms=target=x86-avx2 --graph-plan-memory \
// RUN:   --castnn-generate-kernels=target=x86-avx2 | FileCheck %s --check-prefix=KERNEL

// Three layers are one launch, and the two wide tensors between them are in no arena.
// CHECK: graph.arena_bytes = 0
// CHECK: graph.depth_first {{.*}}#cpu.depth_first<order = lines
// CHECK-COUNT-3: graph.conv
// CHECK: graph.yield {{.*}} : tensor<1x48x48x8xf32>
// KERNEL: kernel.follows
// KERNEL: kernel.operation "fused_0" {{.*}}algorithm = "pointwise+depthwise+pointwise"
// KERNEL: kernel.launch
// KERNEL-NOT: kernel.launch
func.func @model(%x: tensor<1x48x48x8xf32>) -> tensor<1x48x48x8xf32> {
  %expand = graph.constant dense<0.5> : tensor<48x1x1x8xf32>
  %filter = graph.constant dense<0.5> : tensor<48x3x3x1xf32>
  %project = graph.constant dense<0.5> : tensor<8x1x1x48xf32>
  %0 = graph.conv %x, %expand strides [1, 1] dilations [1, 1] pads [0, 0] groups 1
      : tensor<1x48x48x8xf32>, tensor<48x1x1x8xf32> -> tensor<1x48x48x48xf32> {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  }
  %1 = graph.conv %0, %filter strides [1, 1] dilations [1, 1] pads [1, 1] groups 48
      : tensor<1x48x48x48xf32>, tensor<48x3x3x1xf32> -> tensor<1x48x48x48xf32> {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  }
  %2 = graph.conv %1, %project strides [1, 1] dilations [1, 1] pads [0, 0] groups 1
      : tensor<1x48x48x48xf32>, tensor<8x1x1x48xf32> -> tensor<1x48x48x8xf32> {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  }
  return %2 : tensor<1x48x48x8xf32>
}
