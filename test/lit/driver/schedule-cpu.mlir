// RUN: castnn-opt %s --castnn-schedule=target=x86-avx2 --mlir-print-local-scope | FileCheck %s

!t = tensor<24x24xf32>
!x = tensor<1x8x8x16xf32>
!w = tensor<16x3x3x16xf32>
!q = tensor<1x8x8x16xi8>
!acc = tensor<1x8x8x16xi32>

// CHECK: #graph.target<name = "x86-avx2"
func.func @model(%t: !t, %x: !x, %q: !q, %point: tensor<16x1x1x16xi8>) {
  // CHECK: graph.matmul {{.*}}#cpu.gemm<instruction = "vfmadd231ps", tile_rows =
  %weights = graph.constant dense<0.5> : !t
  %packed = graph.matmul %t, %weights
      attributes {graph.algorithm = #graph.algorithm<tiled>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.matmul {{.*}}#cpu.unpacked_gemm<tile_rows =
  %0 = graph.matmul %t, %t
      attributes {graph.algorithm = #graph.algorithm<tiled>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.conv {{.*}}#cpu.implicit_gemm<row_dims = {{[12]}}, gemm = <instruction = "vfmadd
  %w = graph.constant dense<0.5> : !w
  %1 = graph.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1] groups 1
      attributes {graph.algorithm = #graph.algorithm<direct>}
      : !x, !w -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.conv {{.*}}#cpu.winograd<filter =
  %2 = graph.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1] groups 1
      attributes {graph.algorithm = #graph.algorithm<"winograd-f4x3">}
      : !x, !w -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.conv {{.*}}#cpu.gemm<instruction = "vpmaddwd"
  %3 = graph.conv %q, %point strides [1, 1] dilations [1, 1] pads [0, 0] groups 1
      zero_point(0 : ui8) attributes {graph.algorithm = #graph.algorithm<pointwise>}
      : !q, tensor<16x1x1x16xi8> -> !acc { ^bb0(%v: i32): graph.yield %v : i32 }

  // CHECK: graph.conv {{.*}}#cpu.int8_winograd<patch_rows =
  %codes = graph.constant dense<3> : tensor<16x3x3x16xi8>
  %4 = graph.conv %q, %codes strides [1, 1] dilations [1, 1] pads [1, 1] groups 1
      zero_point(0 : ui8) attributes {graph.algorithm = #graph.algorithm<"winograd-f4x3">}
      : !q, tensor<16x3x3x16xi8> -> !acc { ^bb0(%v: i32): graph.yield %v : i32 }

  // CHECK: graph.pool {{.*}}#cpu.window<strip_width = 8>
  %5 = graph.pool max %x window [3, 3] strides [1, 1] dilations [1, 1] pads [1, 1]
      attributes {graph.algorithm = #graph.algorithm<window>}
      : !x -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.attention {{.*}}#cpu.attention<packs = true, block_keys = 24,
  %6 = graph.attention %t, %t, %t
      attributes {graph.algorithm = #graph.algorithm<attention>}
      : !t, !t, !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 } then { ^bb0(%v: f32): graph.yield %v : f32 }

  // A schedule that is there stays.
  // CHECK: graph.pool {{.*}}#cpu.window<strip_width = 3, tasks = 5>
  %7 = graph.pool max %x window [3, 3] strides [1, 1] dilations [1, 1] pads [1, 1]
      attributes {graph.algorithm = #graph.algorithm<window>,
                  graph.schedule = #cpu.window<strip_width = 3, tasks = 5>}
      : !x -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  // Rows and plain ops have no schedule, nor has an algorithm that does not apply.
  // CHECK-NOT: graph.schedule
  %8 = graph.softmax %t
      attributes {graph.algorithm = #graph.algorithm<rows>}
      : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %9 = graph.matmul %t, %t
      attributes {graph.algorithm = #graph.algorithm<plain>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %10 = graph.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1] groups 1
      attributes {graph.algorithm = #graph.algorithm<"winograd-f2x5">}
      : !x, !w -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  return
}
