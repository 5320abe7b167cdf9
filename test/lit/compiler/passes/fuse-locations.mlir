// RUN: castnn-opt --graph-fuse --mlir-print-debuginfo --mlir-print-local-scope %s | FileCheck %s

// A fused op names all its nodes, in order.
// CHECK:      graph.reduce
// CHECK:      } loc(fused["square", "sum", "root"])
// CHECK-NEXT: return
func.func @model(%x: tensor<4xf32>) -> tensor<f32> {
  %squares = graph.map : tensor<4xf32> {
    %a = graph.read %x affine_map<(i) -> (i)> from tensor<4xf32>
    %b = arith.mulf %a, %a : f32
    graph.yield %b : f32
  } loc("square")
  %sum = graph.reduce sum over [4] : tensor<f32> {
    %a = graph.read %squares affine_map<(i) -> (i)> from tensor<4xf32>
    graph.yield %a : f32
  } then {
  ^bb0(%total: f32):
    graph.yield %total : f32
  } loc("sum")
  %root = graph.map : tensor<f32> {
    %a = graph.read %sum affine_map<() -> ()> from tensor<f32>
    %b = math.sqrt %a : f32
    graph.yield %b : f32
  } loc("root")
  return %root : tensor<f32>
}
