// RUN: castnn-opt %s --split-input-file --verify-diagnostics

!t = tensor<4xf32>
!m = tensor<2x2xf32>
func.func @model(%x: !m) {
  // expected-error @+1 {{needs a map from 1 to 2 dimensions}}
  %0 = graph.view %x affine_map<(i) -> (i)> : !m -> !t
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  // expected-error @+1 {{cannot change the element type}}
  %0 = graph.view %x affine_map<(i) -> (i)> : !t -> tensor<4xi32>
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  // expected-error @+1 {{has an axis outside its result}}
  %0 = graph.concat %x axis 1 : !t -> !t
  return
}

// -----

!m = tensor<2x2xf32>
func.func @model(%x: !m) {
  // expected-error @+1 {{has an input that differs from its result outside the axis}}
  %0 = graph.concat %x axis 0 : !m -> tensor<2x3xf32>
  return
}

// -----

!m = tensor<2x2xf32>
func.func @model(%x: !m) {
  // expected-error @+1 {{has inputs that do not add up to its result}}
  %0 = graph.concat %x, %x axis 0 : !m, !m -> tensor<5x2xf32>
  return
}

// -----

!t = tensor<4xf32>
func.func @model() {
  // expected-error @+1 {{has a region that does not end in graph.yield}}
  %0 = graph.map : !t { %v = arith.constant 0.0 : f32 }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%v: i32) {
  // expected-error @+1 {{has a region that does not yield 'f32'}}
  %0 = graph.map : !t { graph.yield %v : i32 }
  return
}

// -----

!t = tensor<4xf32>
func.func @model() {
  // expected-error @+1 {{needs 0 arguments in its last region}}
  %0 = graph.map : !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%n: i32) {
  // expected-error @+1 {{has a region that does not yield 'f32'}}
  %0 = graph.reduce sum over [2] : !t { graph.yield %n : i32 }
      then { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<4xf32>
!m = tensor<2x2xf32>
func.func @model(%x: !m) {
  // expected-error @+1 {{needs inits of the types of its first results}}
  %0 = graph.routine(%x) tasks [] : (!m) -> !t { ^bb0(%out: memref<4xf32>): graph.yield }
  return
}

// -----

!t = tensor<4xf32>
func.func @model() {
  // expected-error @+1 {{needs a memref argument for each result}}
  %0 = graph.routine() tasks [] : () -> !t { graph.yield }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%flag: tensor<i1>, %x: !t) {
  // expected-error @+1 {{has a region that does not yield 'tensor<4xf32>'}}
  %0 = graph.if %flag : !t { graph.yield %x : !t } else { graph.yield }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  // expected-error @+1 {{needs inits, arguments and results of the same types}}
  %0 = graph.loop(%x) trips 3 : (!t) -> !t { graph.yield %x : !t }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  // expected-error @+1 {{is conditional, so it must carry a tensor<i1> first}}
  %0 = graph.loop(%x) trips 3 conditional : (!t) -> !t { ^bb0(%c: !t): graph.yield %c : !t }
  return
}

// -----

!x = tensor<1x4x2xf32>
!w = tensor<2x1x2xf32>
func.func @model(%x: !x, %w: !w) {
  // expected-error @+1 {{needs an input and a result of one batch size and one rank, 3 or more}}
  %0 = graph.conv %x, %w strides [1] dilations [1] pads [0] groups 1 : !x, !w -> !w
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!x = tensor<1x4x2xf32>
!w = tensor<2x1x2xf32>
func.func @model(%x: !x, %w: !w) {
  // expected-error @+1 {{needs a stride, a dilation and a pad for each spatial dimension}}
  %0 = graph.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !x, !w -> !x
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!x = tensor<1x4x2xf32>
!w = tensor<2x1x2xf32>
func.func @model(%x: !x, %w: !w) {
  // expected-error @+1 {{needs positive strides and dilations}}
  %0 = graph.conv %x, %w strides [0] dilations [1] pads [0] groups 1 : !x, !w -> !x
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!x = tensor<1x4x2xf32>
!w = tensor<2x1x2xf32>
func.func @model(%x: !x, %w: !w) {
  // expected-error @+1 {{has a filter that does not match its channels and groups}}
  %0 = graph.conv %x, %w strides [1] dilations [1] pads [0] groups 0 : !x, !w -> !x
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!x = tensor<1x4x2xf32>
func.func @model(%x: !x) {
  // expected-error @+1 {{needs a window size for each spatial dimension, and keeps the channels}}
  %0 = graph.pool max %x window [] strides [1] dilations [1] pads [0] : !x -> !x
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<4xf32>
!m = tensor<2x2xf32>
func.func @model(%x: !m) {
  // expected-error @+1 {{needs batch x M x K and batch x K x N, giving batch x M x N}}
  %0 = graph.matmul %x, %x : !m, !m -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!m = tensor<2x2xf32>
func.func @model(%x: !m) {
  // expected-error @+1 {{has a zero point, so its operands must be int8 or uint8}}
  %0 = graph.matmul %x, %x zero_point(0 : ui8) : !m, !m -> !m
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!m = tensor<2x2xf32>
!q = tensor<2x2xi8>
func.func @model(%x: !q) {
  // expected-error @+1 {{has a zero point, so it cannot compute in 'f32'}}
  %0 = graph.matmul %x, %x zero_point(0 : ui8) : !q, !q -> !m
      { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<4xf32>
!m = tensor<2x2xf32>
func.func @model(%x: !m) {
  // expected-error @+1 {{needs an input and a result of one shape, of rank 1 or more}}
  %0 = graph.softmax %x : !m -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<4xf32>
!m = tensor<2x2xf32>
func.func @model(%x: !m) {
  // expected-error @+1 {{needs an input and a result of one shape, of rank 1 or more}}
  %0 = graph.norm %x epsilon 0.1 : !m -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<4xf32>
!m = tensor<2x2xf32>
func.func @model(%x: !m, %y: !t) {
  // expected-error @+1 {{needs batch x M x D, batch x D x N and batch x N x E}}
  %0 = graph.attention %x, %x, %y : !m, !m, !t -> !m
      { ^bb0(%v: f32): graph.yield %v : f32 } then { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!m = tensor<2x2xf32>
func.func @model(%x: !m, %s: f32) {
  // expected-error @+1 {{needs an argument in its first region}}
  %0 = graph.attention %x, %x, %x : !m, !m, !m -> !m
      { graph.yield %s : f32 } then { ^bb0(%v: f32): graph.yield %v : f32 }
  return
}

// -----

!t = tensor<4xf32>
#rows = #graph.algorithm<rows>
func.func @model(%x: !t) {
  // expected-error @+1 {{needs two or more layers, each a reduction or an op with a fast}}
  %0 = graph.depth_first : !t {
    %a = graph.softmax %x attributes {graph.algorithm = #rows} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %a : !t
  }
  return
}

// -----

!t = tensor<4xf32>
#rows = #graph.algorithm<rows>
func.func @model(%x: !t) {
  // expected-error @+1 {{needs two or more layers, each a reduction or an op with a fast}}
  %0 = graph.depth_first : !t {
    %a = graph.softmax %x attributes {graph.algorithm = #rows} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    %b = graph.softmax %a : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %b : !t
  }
  return
}

// -----

!t = tensor<4xf32>
#rows = #graph.algorithm<rows>
func.func @model(%x: !t) {
  // expected-error @+1 {{must yield results of its own layers, each once}}
  %0 = graph.depth_first : !t {
    %a = graph.softmax %x attributes {graph.algorithm = #rows} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    %b = graph.softmax %a attributes {graph.algorithm = #rows} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %x : !t
  }
  return
}

// -----

!t = tensor<4xf32>
#rows = #graph.algorithm<rows>
func.func @model(%x: !t) {
  // expected-error @+1 {{must yield results of its own layers, each once}}
  %0:2 = graph.depth_first : !t, !t {
    %a = graph.softmax %x attributes {graph.algorithm = #rows} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    %b = graph.softmax %a attributes {graph.algorithm = #rows} : !t -> !t
        { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %b, %b : !t, !t
  }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%v: f32) {
  %0 = graph.map : !t {
    // expected-error @+1 {{names no dimension of a scalar region's domain}}
    %j = graph.index 1
    graph.yield %v : f32
  }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  // expected-error @+1 {{must be in a scalar region}}
  %0 = graph.read %x affine_map<() -> (0)> from !t
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t, %zero: i32) {
  %0 = graph.map : !t {
    // expected-error @+1 {{needs padding of the tensor's element type}}
    %v = graph.read %x affine_map<(i) -> (i + 1)> else %zero : i32 from !t
    graph.yield %v : f32
  }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  %0 = graph.map : !t {
    // expected-error @+1 {{needs a map from 1 to 1 dimensions}}
    %v = graph.read %x affine_map<(i, j) -> (i)> from !t
    graph.yield %v : f32
  }
  return
}

// -----

!t = tensor<4xf32>
func.func @model(%x: !t) {
  %0 = graph.map : !t {
    // expected-error @+1 {{needs an index for each dimension}}
    %v = graph.gather %x[] from !t
    graph.yield %v : f32
  }
  return
}
