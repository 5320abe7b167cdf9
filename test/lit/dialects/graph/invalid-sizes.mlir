// RUN: castnn-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{expected a size, such as "2 * s0<1..8> + 1"}}
#sizes = #graph.sizes<"length">

// -----

// expected-error @+1 {{a box's axes go through the dimensions in order, each within its bound}}
#box = #graph.box<dims = [1, 0], bounds = [4, 4], sizes = <4, 4>>

// -----

// expected-error @+1 {{a box's axes go through the dimensions in order, each within its bound}}
#box = #graph.box<dims = [0], bounds = [4], sizes = <"s0<1..5>">>

// -----

// expected-error @+1 {{a requirement has one margin}}
#requirement = #graph.requirement<margin = <1, 2>, reason = "two margins">

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  // expected-error @+1 {{needs sizes between 0 and the bounds [4]}}
  %0 = graph.softmax %x attributes {sizes = #graph.sizes<"s0<1..4> - 2">}
      : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  // expected-error @+1 {{needs a box of its result's shape}}
  %0 = graph.softmax %x attributes {graph.box = #graph.box<dims = [0], bounds = [8], sizes = <2>>}
      : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

func.func @model() {
  %0 = graph.map : tensor<1xi64> {
    // expected-error @+1 {{needs one size, which fits 32 bits}}
    %size = graph.size <"s0<1..65536> * s1<1..65536>">
    %value = arith.index_cast %size : index to i64
    graph.yield %value : i64
  }
  return
}

// -----

// expected-error @+1 {{has an argument with a size that is no multiple of a symbol}}
func.func private @model(tensor<5xf32> {
  graph.port = #graph.port<name = "x", dtype = 1, sizes = <"s0<1..4> + 1">>})

// -----

// expected-error @+1 {{needs sizes between 0 and the bounds [3]}}
func.func private @model() -> (tensor<3xf32> {
  graph.port = #graph.port<name = "y", dtype = 1, sizes = <"s0<1..4>">>})

// -----

// expected-error @+1 {{an array of #graph.requirement, on a function}}
func.func private @model() attributes {graph.requirements = [0]}

// -----

func.func @model(%size: tensor<i64>) {
  // expected-error @+1 {{needs one data symbol, which fits 32 bits}}
  graph.bind <"s0<0..8>"> to %size
  return
}

// -----

func.func @model() {
  // expected-error @+1 {{needs two data symbols of 31 bits}}
  graph.draw <"d0<0..8>", "d1<0..8>">
  return
}
