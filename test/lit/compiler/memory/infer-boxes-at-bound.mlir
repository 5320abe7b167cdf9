// RUN: castnn-opt --graph-infer-boxes --mlir-print-local-scope %s | FileCheck %s

!t = tensor<8xf32>
#port = #graph.port<name = "x", dtype = 1, sizes = <"s0<1..8>">>

// Read backward from its bound, a tensor is needed whole, whatever its size.
// CHECK-LABEL: func @mirrored
// CHECK-NEXT:  graph.map attributes {graph.at_bound}
// CHECK:         math.exp
// CHECK:       graph.map attributes {graph.at_bound, graph.box
func.func @mirrored(%x: !t {graph.port = #port}) -> (!t {graph.port = #port}) {
  %power = graph.map : !t {
    %v = graph.read %x affine_map<(i) -> (i)> from !t
    %e = math.exp %v : f32
    graph.yield %e : f32
  }
  %y = graph.map : !t {
    %v = graph.read %power affine_map<(i) -> (7 - i)> from !t
    graph.yield %v : f32
  }
  return %y : !t
}

// CHECK-LABEL: func @static
// CHECK-NOT:   graph.box
// CHECK:       return
func.func @static(%x: !t) -> tensor<2xf32> {
  %y = graph.softmax %x : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %start = graph.view %y affine_map<(i) -> (i)> : !t -> tensor<2xf32>
  return %start : tensor<2xf32>
}
