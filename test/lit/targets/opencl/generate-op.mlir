// RUN: castnn-opt %s --graph-plan-memory --castnn-generate-kernels=target=opencl \
// RUN:   --split-input-file --verify-diagnostics

!t = tensor<4x4xf32>
func.func @model(%x: !t) -> !t {
  // expected-error @+1 {{cannot use tiled: OpenCL has no such kernel}}
  %0 = graph.matmul %x, %x
      attributes {graph.algorithm = #graph.algorithm<tiled>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return %0 : !t
}

// -----

!x = tensor<1x4x2xf32>
!w = tensor<2x1x2xf32>
func.func @model(%x: !x, %w: !w) -> !x {
  // expected-error @+1 {{cannot use depthwise: each group has several input channels}}
  %0 = graph.conv %x, %w strides [1] dilations [1] pads [0] groups 1
      attributes {graph.algorithm = #graph.algorithm<depthwise>}
      : !x, !w -> !x { ^bb0(%v: f32): graph.yield %v : f32 }
  return %0 : !x
}

// -----

!t = tensor<4x4xf32>
func.func @model(%x: !t) -> !t {
  // expected-error @+1 {{has a wrong schedule: it needs one of the opencl dialect}}
  %0 = graph.matmul %x, %x
      attributes {graph.algorithm = #graph.algorithm<direct>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return %0 : !t
}

// -----

!t = tensor<4x4xf32>
module attributes {graph.target = #graph.target<name = "opencl", precision = fp32>} {
  func.func @model(%x: !t) -> tensor<4xf32> {
    // expected-error @+1 {{needs an #opencl.device in the module's target}}
    %0 = graph.reduce sum over [4] : tensor<4xf32> {
      %v = graph.read %x affine_map<(i, j) -> (i, j)> from !t
      graph.yield %v : f32
    } then { ^bb0(%v: f32): graph.yield %v : f32 }
    return %0 : tensor<4xf32>
  }
}

// -----

!t = tensor<4x4xf32>
func.func @model(%x: !t) -> !t {
  // The group takes the location of its layers.
  // expected-error @+2 {{it needs an #opencl.prologue, and one layer before a GEMM}}
  %0 = graph.depth_first attributes {graph.schedule = #cpu.depth_first<order = lines>} : !t {
    %a = graph.softmax %x
        attributes {graph.algorithm = #graph.algorithm<rows>}
        : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
    %b = graph.softmax %a
        attributes {graph.algorithm = #graph.algorithm<rows>}
        : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
    graph.yield %b : !t
  }
  return %0 : !t
}
