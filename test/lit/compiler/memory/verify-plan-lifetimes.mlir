// RUN: castnn-opt %s --graph-verify-memory-plan --split-input-file --verify-diagnostics

!t = tensor<2x2xf32>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
#left = #graph.place<arena 0, offset 0, strides [4, 1]>
func.func @model() attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{has two results that overlap}}
  %a:2 = graph.routine() tasks [] attributes {graph.places = [#left, #high]} : () -> (!t, !t)
      { ^bb0(%first: memref<2x2xf32>, %second: memref<2x2xf32>): graph.yield }
  return
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  // expected-error @+1 {{overwrites a tensor that a later op needs: the 'tensor<2x2xf32>' at}}
  %b = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %c = graph.softmax %a attributes {graph.places = [#high]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

// A view keeps its source alive.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %turned = graph.view %a affine_map<(i, j) -> (j, i)> : !t -> !t
  // expected-error @+1 {{overwrites a tensor that a later op needs}}
  %b = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %c = graph.matmul %turned, %turned attributes {graph.places = [#high]} : !t, !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  // expected-error @+1 {{overwrites a tensor that it reads at other indices}}
  %b = graph.matmul %a, %a attributes {graph.places = [#low]} : !t, !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  // expected-error @+1 {{overwrites a tensor that it reads at other indices}}
  %b = graph.map attributes {graph.places = [#low]} : !t {
    %v = graph.read %a affine_map<(i, j) -> (j, i)> from !t
    graph.yield %v : f32
  }
  return
}

// -----

// Valid: an op may work in place, and a dead tensor may be overwritten.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %b = graph.map attributes {graph.places = [#low]} : !t {
    %v = graph.read %a affine_map<(i, j) -> (i, j)> from !t
    graph.yield %v : f32
  }
  %c = graph.softmax %b attributes {graph.places = [#low]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  %d = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  return
}

// -----

// Valid: the rows of two pieces interleave, and share no byte.
!t = tensor<2x2xf32>
!wide = tensor<2x4xf32>
#left = #graph.place<arena 0, offset 0, strides [4, 1]>
#right = #graph.place<arena 0, offset 8, strides [4, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#left]} : !t { graph.yield %s : f32 }
  %b = graph.map attributes {graph.places = [#right]} : !t { graph.yield %s : f32 }
  %all = graph.concat %a, %b axis 1 {graph.places = [#left]} : !t, !t -> !wide
  %c = graph.softmax %all attributes {graph.places = [#left]} : !wide -> !wide
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

// Valid: one piece is computed from the piece that it interleaves with.
!t = tensor<2x2xf32>
!wide = tensor<2x4xf32>
#left = #graph.place<arena 0, offset 0, strides [4, 1]>
#right = #graph.place<arena 0, offset 8, strides [4, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#left]} : !t { graph.yield %s : f32 }
  %b = graph.softmax %a attributes {graph.places = [#right]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  %all = graph.concat %a, %b axis 1 {graph.places = [#left]} : !t, !t -> !wide
  return
}

// -----

// These interleave too, and share a column.
!t = tensor<2x2xf32>
#left = #graph.place<arena 0, offset 0, strides [4, 1]>
#astride = #graph.place<arena 0, offset 4, strides [4, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#left]} : !t { graph.yield %s : f32 }
  // expected-error @+1 {{overwrites a tensor that a later op needs}}
  %b = graph.map attributes {graph.places = [#astride]} : !t { graph.yield %s : f32 }
  %c = graph.softmax %a attributes {graph.places = [#left]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

// A concatenation keeps the memory of its pieces alive.
!t = tensor<2x2xf32>
!wide = tensor<2x4xf32>
#left = #graph.place<arena 0, offset 0, strides [4, 1]>
#right = #graph.place<arena 0, offset 8, strides [4, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#left]} : !t { graph.yield %s : f32 }
  %b = graph.map attributes {graph.places = [#right]} : !t { graph.yield %s : f32 }
  %all = graph.concat %a, %b axis 1 {graph.places = [#left]} : !t, !t -> !wide
  // expected-error @+1 {{overwrites a tensor that a later op needs}}
  %c = graph.map attributes {graph.places = [#right]} : !t { graph.yield %s : f32 }
  %d = graph.softmax %all attributes {graph.places = [#left]} : !wide -> !wide
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

// The next trip reads %a again.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %init = graph.map attributes {graph.places = [#high]} : !t { graph.yield %s : f32 }
  %r = graph.loop(%init) trips 2 attributes {graph.places = [#high]} : (!t) -> !t {
  ^bb0(%carried: !t):
    %b = graph.softmax %a attributes {graph.places = [#high]} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    // expected-error @+1 {{overwrites a tensor that a later op needs}}
    %c = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
    graph.yield %b : !t
  }
  return
}

// -----

// A carried value lives until its last use in the trip.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %init = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %r = graph.loop(%init) trips 2 attributes {graph.places = [#low]} : (!t) -> !t {
  ^bb0(%carried: !t):
    // expected-error @+1 {{overwrites a tensor that a later op needs}}
    %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
    %b = graph.softmax %carried attributes {graph.places = [#high]} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %a : !t
  }
  return
}

// -----

// A tensor lives through a loop that does not use it.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %init = graph.map attributes {graph.places = [#high]} : !t { graph.yield %s : f32 }
  %r = graph.loop(%init) trips 2 attributes {graph.places = [#high]} : (!t) -> !t {
  ^bb0(%carried: !t):
    // expected-error @+1 {{overwrites a tensor that a later op needs}}
    %b = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
    graph.yield %carried : !t
  }
  %c = graph.softmax %a attributes {graph.places = [#low]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

// Valid: a carried value is replaced once the trip has read it.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %init = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %r = graph.loop(%init) trips 2 attributes {graph.places = [#low]} : (!t) -> !t {
  ^bb0(%carried: !t):
    %a = graph.matmul %carried, %carried attributes {graph.places = [#high]} : !t, !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    %b = graph.matmul %a, %a attributes {graph.places = [#low]} : !t, !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %b : !t
  }
  return
}

// -----

// A branch reads %a after it has overwritten it.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32, %flag: tensor<i1>) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %r = graph.if %flag attributes {graph.places = [#high]} : !t {
    %b = graph.map attributes {graph.places = [#high]} : !t { graph.yield %s : f32 }
    graph.yield %b : !t
  } else {
    // expected-error @+1 {{overwrites a tensor that a later op needs}}
    %b = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
    %c = graph.softmax %a attributes {graph.places = [#high]} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %c : !t
  }
  return
}

// -----

// A tensor lives through both branches.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32, %flag: tensor<i1>) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %r = graph.if %flag attributes {graph.places = [#high]} : !t {
    // expected-error @+1 {{overwrites a tensor that a later op needs}}
    %b = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
    %c = graph.map attributes {graph.places = [#high]} : !t { graph.yield %s : f32 }
    graph.yield %c : !t
  } else {
    %c = graph.map attributes {graph.places = [#high]} : !t { graph.yield %s : f32 }
    graph.yield %c : !t
  }
  %d = graph.softmax %a attributes {graph.places = [#low]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

// Valid: %a dies within one branch, and is dead throughout the other.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32, %flag: tensor<i1>) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %r = graph.if %flag attributes {graph.places = [#low]} : !t {
    %b = graph.matmul %a, %a attributes {graph.places = [#high]} : !t, !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    %c = graph.matmul %b, %b attributes {graph.places = [#low]} : !t, !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %c : !t
  } else {
    %b = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
    graph.yield %b : !t
  }
  return
}

// -----

// With state, the output is the input.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#out = #graph.place<output 0, offset 0, strides [2, 1]>
#state = #graph.port<name = "x", dtype = 1, state = 0>
func.func @model(%x: !t {graph.port = #state}, %s: f32) -> !t attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{overwrites a tensor that a later op needs}}
  %y = graph.map attributes {graph.places = [#out]} : !t { graph.yield %s : f32 }
  %a = graph.softmax %x attributes {graph.places = [#low]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return %y : !t
}

// -----

!t = tensor<2x2xf32>
#out = #graph.place<output 0, offset 0, strides [2, 1]>
#state = #graph.port<name = "x", dtype = 1, state = 0>
func.func @model(%x: !t {graph.port = #state}) -> !t attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{overwrites a tensor that it reads at other indices}}
  %y = graph.matmul %x, %x attributes {graph.places = [#out]} : !t, !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return %y : !t
}

// -----

// Valid: state is updated element by element.
!t = tensor<2x2xf32>
#out = #graph.place<output 0, offset 0, strides [2, 1]>
#state = #graph.port<name = "x", dtype = 1, state = 0>
func.func @model(%x: !t {graph.port = #state}) -> !t attributes {graph.arena_bytes = 32} {
  %y = graph.map attributes {graph.places = [#out]} : !t {
    %v = graph.read %x affine_map<(i, j) -> (i, j)> from !t
    graph.yield %v : f32
  }
  return %y : !t
}

// -----

// Valid: without state, the output and the input are apart.
!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#out = #graph.place<output 0, offset 0, strides [2, 1]>
func.func @model(%x: !t) -> !t attributes {graph.arena_bytes = 32} {
  %y = graph.matmul %x, %x attributes {graph.places = [#out]} : !t, !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  %a = graph.softmax %x attributes {graph.places = [#low]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return %y : !t
}
