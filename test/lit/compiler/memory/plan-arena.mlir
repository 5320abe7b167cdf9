// RUN: castnn-opt --graph-assign-buffers --graph-plan-arena --graph-verify-memory-plan %s \
// RUN:   | FileCheck %s

// Each of these takes 256 bytes.
!t = tensor<8x8xf32>

// A residual overwrites what it adds, but a matmul cannot overwrite its operand.
// CHECK-LABEL: func @residual
// CHECK-SAME:    graph.arena_bytes = 512 : i64, graph.peak_live_bytes = 512
// CHECK:       graph.softmax {{.*}}<arena 0, offset 0,
// CHECK:       graph.matmul {{.*}}<arena 0, offset 256,
// CHECK:       graph.matmul {{.*}}<arena 0, offset 0,
func.func @residual(%x: !t) -> !t {
  %a = graph.softmax %x : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %b = graph.matmul %a, %x : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %c = graph.matmul %b, %x : !t, !t -> !t {
  ^bb0(%v: f32):
    %skipped = graph.read %a affine_map<(i, j) -> (i, j)> from !t
    %sum = arith.addf %v, %skipped : f32
    graph.yield %sum : f32
  }
  %y = graph.softmax %c : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return %y : !t
}

// CHECK-LABEL: func @transposed_read_is_not_overwritten
// CHECK-SAME:    graph.arena_bytes = 512
func.func @transposed_read_is_not_overwritten(%x: !t) -> !t {
  %a = graph.softmax %x : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %b = graph.map : !t {
    %v = graph.read %a affine_map<(i, j) -> (j, i)> from !t
    graph.yield %v : f32
  }
  %y = graph.softmax %b : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return %y : !t
}

// The next trip reads %a again.
// CHECK-LABEL: func @live_through_loop
// CHECK:       graph.softmax {{.*}}<arena 0, offset 0,
// CHECK:       graph.loop
// CHECK:         graph.softmax {{.*}}<arena 0, offset 256,
func.func @live_through_loop(%x: !t) -> !t {
  %a = graph.softmax %x : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %r = graph.loop(%x) trips 2 : (!t) -> !t {
  ^bb0(%carried: !t):
    %b = graph.softmax %a : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
    %c = graph.matmul %b, %x : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %c : !t
  }
  return %r : !t
}

// CHECK-LABEL: func @a_size_lives_until_it_is_bound
// CHECK-SAME:    graph.arena_bytes = 320
func.func @a_size_lives_until_it_is_bound(%x: !t) -> !t {
  %count = graph.map : tensor<i64> {
    %size = arith.constant 8 : i64
    graph.yield %size : i64
  }
  %a = graph.softmax %x : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  graph.bind <"d0<0..8>"> to %count
  %y = graph.softmax %a : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return %y : !t
}
