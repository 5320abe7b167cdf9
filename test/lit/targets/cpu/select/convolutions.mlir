// RUN: castnn-opt %s --castnn-select-algorithms=target=x86-avx2 | FileCheck %s
// RUN: castnn-opt %s --castnn-select-algorithms="target=x86-avx2 conv-algorithm=direct" \
// RUN:   | FileCheck %s --check-prefix=FORCED

func.func @model(%x: tensor<1x16x16x64xf32>, %given: tensor<64x3x3x64xf32>,
                 %wide: tensor<1x16x16x64xf64>) {
  %filter = graph.constant dense<0.5> : tensor<64x3x3x64xf32>

  // CHECK: graph.conv {{.*}}#graph.algorithm<"winograd-f4x3">
  // CHECK-SAME: depthwise = "a group has more than one channel"
  // CHECK-SAME: direct = "estimated at {{[0-9.]+}} times the cycles"
  // CHECK-SAME: pointwise = "the window is not an unpadded 1x1"
  // CHECK-SAME: "winograd-f2x5" = "no side of the window has 5 taps"
  // FORCED: graph.conv {{.*}}#graph.algorithm<direct>
  // FORCED-SAME: "winograd-f4x3" = "direct was asked for"
  %0 = graph.conv %x, %filter strides [1, 1] dilations [1, 1] pads [1, 1] groups 1
      : tensor<1x16x16x64xf32>, tensor<64x3x3x64xf32> -> tensor<1x16x16x64xf32> {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  }

  // CHECK: graph.conv {{.*}}#graph.algorithm<direct>
  // CHECK-SAME: "winograd-f4x3" = "the filter is given at run time"
  %1 = graph.conv %x, %given strides [1, 1] dilations [1, 1] pads [1, 1] groups 1
      : tensor<1x16x16x64xf32>, tensor<64x3x3x64xf32> -> tensor<1x16x16x64xf32> {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  }

  // CHECK: graph.conv {{.*}}#graph.algorithm<depthwise>
  %single = graph.constant dense<0.5> : tensor<64x3x3x1xf32>
  %2 = graph.conv %x, %single strides [2, 2] dilations [1, 1] pads [1, 1] groups 64
      : tensor<1x16x16x64xf32>, tensor<64x3x3x1xf32> -> tensor<1x8x8x64xf32> {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  }

  // CHECK: graph.softmax {{.*}}#graph.algorithm<plain>,
  // CHECK-SAME: graph.rejected = {rows = "the operands are not float32"}
  %3 = graph.softmax %wide : tensor<1x16x16x64xf64> -> tensor<1x16x16x64xf64> {
  ^bb0(%share: f64):
    graph.yield %share : f64
  }
  return
}
