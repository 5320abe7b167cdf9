// RUN: castnn-opt %s --split-input-file --verify-diagnostics

func.func @model(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a map from 1 to 2 dimensions}}
  %0 = graph.view %x affine_map<(i) -> (i)> : tensor<2x3xf32> -> tensor<6xf32>
  return
}

// -----

func.func @model(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{has inputs that do not add up to its result}}
  %0 = graph.concat %x, %x axis 0 : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<5x3xf32>
  return
}

// -----

func.func @model(%x: tensor<1x8x8x4xf32>, %w: tensor<6x3x3x4xf32>) {
  // expected-error @+1 {{has a filter that does not match its channels and groups}}
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1] groups 0
      : tensor<1x8x8x4xf32>, tensor<6x3x3x4xf32> -> tensor<1x8x8x6xf32> {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  }
  return
}

// -----

func.func @model(%x: tensor<4xf32>) {
  // expected-error @+1 {{has a region that does not yield}}
  %0 = graph.map : tensor<4xi32> {
    %1 = graph.read %x affine_map<(i) -> (i)> from tensor<4xf32>
    graph.yield %1 : f32
  }
  return
}

// -----

func.func @model(%x: tensor<4xf32>) {
  // expected-error @+1 {{is conditional, so it must carry a tensor<i1> first}}
  %0 = graph.loop(%x) trips 3 conditional : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%carried: tensor<4xf32>):
    graph.yield %carried : tensor<4xf32>
  }
  return
}

// -----

kernel.plan "opencl" attributes {inputs = [], outputs = [], arena_bytes = 0} {
  // expected-error @+1 {{needs a grid of whole groups}}
  kernel.launch @k() grid [361] group [256]
}
