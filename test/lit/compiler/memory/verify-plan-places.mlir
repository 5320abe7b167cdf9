// RUN: castnn-opt %s --graph-verify-memory-plan --split-input-file --verify-diagnostics

// expected-error @+1 {{has no memory plan}}
func.func @model() { return }

// -----

!t = tensor<2x2xf32>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{has no places for its results}}
  %a = graph.map : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<arena 0, offset 0, strides [1, 2]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{needs strides that nest, of which the last is 1}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<arena 0, offset 0, strides [1, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{needs strides that nest, of which the last is 1}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<arena 0, offset 8, strides [-2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{needs strides that nest, of which the last is 1}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<arena 0, offset 2, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{has a result that is not aligned for its elements}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<arena 0, offset 20, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{has a result that lies outside the arena and the outputs}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<arena 1, offset 0, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{has a result that lies outside the arena and the outputs}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<input 0, offset 0, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{has a result that lies outside the arena and the outputs}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<output 0, offset 0, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{has a result that lies outside the arena and the outputs}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return
}

// -----

!t = tensor<2x2xf32>
#wrong = #graph.place<output 0, offset 4, strides [2, 1]>
func.func @model(%s: f32) -> !t attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{has a result that lies outside the arena and the outputs}}
  %a = graph.map attributes {graph.places = [#wrong]} : !t { graph.yield %s : f32 }
  return %a : !t
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
func.func @model(%s: f32) -> !t attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  // expected-error @+1 {{needs its operand 0 at #graph.place<output 0, offset 0, strides [2, 1]>}}
  return %a : !t
}

// -----

!t = tensor<2x2xf32>
!wide = tensor<2x4xf32>
#left = #graph.place<arena 0, offset 0, strides [4, 1]>
#right = #graph.place<arena 0, offset 8, strides [4, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#left]} : !t { graph.yield %s : f32 }
  %b = graph.map attributes {graph.places = [#right]} : !t { graph.yield %s : f32 }
  // expected-error @+1 {{needs its operand 0 at #graph.place<arena 0, offset 0, strides [4, 1]>}}
  %all = graph.concat %b, %a axis 1 {graph.places = [#left]} : !t, !t -> !wide
  return
}

// -----

!t = tensor<2x2xf32>
!wide = tensor<2x4xf32>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
#left = #graph.place<arena 0, offset 0, strides [4, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#left]} : !t { graph.yield %s : f32 }
  %b = graph.map attributes {graph.places = [#high]} : !t { graph.yield %s : f32 }
  // expected-error @+1 {{needs its operand 1 at #graph.place<arena 0, offset 8, strides [4, 1]>}}
  %all = graph.concat %a, %b axis 1 {graph.places = [#left]} : !t, !t -> !wide
  return
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
func.func @model(%x: !t) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{needs its operand 0 at #graph.place<arena 0, offset 0, strides [2, 1]>}}
  %a = graph.routine(%x) tasks [] attributes {graph.places = [#low]} : (!t) -> !t
      { ^bb0(%memory: memref<2x2xf32>): graph.yield }
  return
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
func.func @model(%x: !t) attributes {graph.arena_bytes = 32} {
  // expected-error @+1 {{needs its operand 0 at #graph.place<arena 0, offset 0, strides [2, 1]>}}
  %r = graph.loop(%x) trips 2 attributes {graph.places = [#low]} : (!t) -> !t {
  ^bb0(%carried: !t):
    graph.yield %carried : !t
  }
  return
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
#high = #graph.place<arena 0, offset 16, strides [2, 1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 32} {
  %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
  %r = graph.loop(%a) trips 2 attributes {graph.places = [#low]} : (!t) -> !t {
  ^bb0(%carried: !t):
    %b = graph.map attributes {graph.places = [#high]} : !t { graph.yield %s : f32 }
    // expected-error @+1 {{needs its operand 0 at #graph.place<arena 0, offset 0, strides [2, 1]>}}
    graph.yield %b : !t
  }
  return
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
func.func @model(%x: !t, %s: f32, %flag: tensor<i1>) attributes {graph.arena_bytes = 32} {
  %r = graph.if %flag attributes {graph.places = [#low]} : !t {
    %a = graph.map attributes {graph.places = [#low]} : !t { graph.yield %s : f32 }
    graph.yield %a : !t
  } else {
    // expected-error @+1 {{needs its operand 0 at #graph.place<arena 0, offset 0, strides [2, 1]>}}
    graph.yield %x : !t
  }
  return
}

// -----

!t = tensor<2x2xf32>
#low = #graph.place<arena 0, offset 0, strides [2, 1]>
func.func @model(%x: !t) attributes {graph.arena_bytes = 32} {
  %turned = graph.view %x affine_map<(i, j) -> (j, i)> : !t -> !t
  // expected-error @+1 {{has no kernel for the strides of its operand 0}}
  %a = graph.softmax %turned attributes {graph.places = [#low]} : !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

#low = #graph.place<arena 0, offset 0, strides [1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 16} {
  // expected-error @+1 {{has a result that lies before the start of its buffer}}
  %a = graph.map attributes {graph.buffer_starts = array<i64: 64>, graph.places = [#low]}
      : tensor<4xf32> { graph.yield %s : f32 }
  return
}

// -----

#wrapping = #graph.place<arena 0, offset 9223372036854775804, strides [1]>
func.func @model(%s: f32) attributes {graph.arena_bytes = 16} {
  // expected-error @+1 {{has a result that lies outside the arena and the outputs}}
  %a = graph.map attributes {graph.places = [#wrapping]} : tensor<4xf32> { graph.yield %s : f32 }
  return
}

// -----

// expected-error @+1 {{is no model, which has a body and gives tensors}}
func.func private @model() attributes {graph.arena_bytes = 0}
