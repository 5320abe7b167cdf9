// RUN: castnn-opt %s --castnn-generate-kernels --split-input-file --verify-diagnostics

// expected-error @+1 {{expected one function, the model}}
module {}

// -----

// expected-error @+1 {{expected one function, the model}}
module {
  func.func @first() { return }
  func.func @second() { return }
}

// -----

// expected-error @+1 {{memory must be planned before kernels are generated}}
func.func @model() { return }

// -----

// An edited memory plan is verified first.
func.func @model(%s: f32) attributes {graph.arena_bytes = 16} {
  // expected-error @+1 {{has no places for its results}}
  %a = graph.map : tensor<4xf32> { graph.yield %s : f32 }
  return
}

// -----

#low = #graph.place<arena 0, offset 0, strides [1]>
func.func @model(%x: tensor<4xf32>) attributes {graph.arena_bytes = 16} {
  // expected-error @+1 {{has no fast algorithm, so graph-expand-plain must come first}}
  %a = graph.softmax %x attributes {graph.places = [#low]} : tensor<4xf32> -> tensor<4xf32>
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

func.func @model(%size: tensor<i64>) attributes {graph.arena_bytes = 0} {
  graph.bind <"d0<0..8>"> to %size
  // expected-error @+1 {{binds again the symbol d0}}
  graph.bind <"d0<0..8>"> to %size
  return
}

// -----

func.func @model(%size: tensor<i64>) attributes {graph.arena_bytes = 0} {
  // expected-error @+1 {{needs an earlier binding of the symbol d0}}
  graph.loop() trips 8 attributes {graph.places = [], sizes = #graph.sizes<"d0<0..8>">} : () -> () { graph.yield }
  graph.bind <"d0<0..8>"> to %size
  return
}
