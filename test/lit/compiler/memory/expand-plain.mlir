// RUN: castnn-opt --graph-expand-plain --mlir-print-local-scope %s | FileCheck %s

// CHECK:      graph.reduce sum over [3, 2] attributes {graph.algorithm = #graph.algorithm<plain>}
// CHECK:        graph.read %arg0 {{.*}} -> (0, d1 * 2 + d3 - 1, d4)> else
// CHECK:      } then {
// CHECK:        math.tanh
// CHECK:      graph.softmax {{.*}} {graph.algorithm = #graph.algorithm<rows>}
// CHECK-NOT:  graph.softmax
// CHECK:      graph.reduce max over [4]
// CHECK:      graph.reduce sum over [4]
// CHECK:      graph.map
!y = tensor<1x3x4xf32>
func.func @model(%x: tensor<1x6x2xf32>, %w: tensor<4x3x2xf32>) -> !y {
  %a = graph.conv %x, %w strides [2] dilations [1] pads [1] groups 1
      attributes {graph.algorithm = #graph.algorithm<plain>}
      : tensor<1x6x2xf32>, tensor<4x3x2xf32> -> !y {
  ^bb0(%sum: f32):
    %t = math.tanh %sum : f32
    graph.yield %t : f32
  }
  %b = graph.softmax %a attributes {graph.algorithm = #graph.algorithm<rows>} : !y -> !y {
  ^bb0(%v: f32):
    graph.yield %v : f32
  }
  %c = graph.softmax %b : !y -> !y {
  ^bb0(%v: f32):
    graph.yield %v : f32
  }
  return %c : !y
}
