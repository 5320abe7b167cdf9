// RUN: castnn-opt %s --graph-plan-memory --castnn-generate-kernels=target=x86-avx2 \
// RUN:   --split-input-file --verify-diagnostics

!x = tensor<1x4x2xf32>
!w = tensor<2x1x2xf32>
func.func @model(%x: !x, %w: !w) -> !x {
  // expected-error @+1 {{cannot use winograd-f2x3: no side of the window has 3 taps}}
  %0 = graph.conv %x, %w strides [1] dilations [1] pads [0] groups 1
      attributes {graph.algorithm = #graph.algorithm<"winograd-f2x3">}
      : !x, !w -> !x { ^bb0(%v: f32): graph.yield %v : f32 }
  return %0 : !x
}

// -----

!t = tensor<4x4xf32>
func.func @model(%x: !t) -> !t {
  // expected-error @+1 {{cannot use work-group: a CPU has no such kernel}}
  %0 = graph.softmax %x
      attributes {graph.algorithm = #graph.algorithm<"work-group">}
      : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return %0 : !t
}

// -----

!q = tensor<4x4xi8>
func.func @model(%x: !q) -> tensor<4x4xi32> {
  // expected-error @+1 {{cannot use direct: it has no int8 kernel for such a layer}}
  %0 = graph.matmul %x, %x zero_point(0 : ui8)
      attributes {graph.algorithm = #graph.algorithm<direct>}
      : !q, !q -> tensor<4x4xi32> { ^bb0(%v: i32): graph.yield %v : i32 }
  return %0 : tensor<4x4xi32>
}

// -----

!t = tensor<4x4xf32>
func.func @model(%x: !t) -> !t {
  // expected-error @+1 {{has a wrong schedule: it needs one of the cpu dialect}}
  %0 = graph.matmul %x, %x
      attributes {graph.algorithm = #graph.algorithm<tiled>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  return %0 : !t
}

// -----

!t = tensor<4x4xf32>
func.func @model(%x: !t) -> !t {
  // The group takes the location of its layers.
  // expected-error @+2 {{has a wrong schedule: a CPU has no kernel for these layers}}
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
