// RUN: castnn-opt %s --castnn-schedule=target=opencl --mlir-print-local-scope | FileCheck %s

!t = tensor<24x24xf32>
!x = tensor<1x8x8x16xf32>
!w = tensor<16x3x3x16xf32>

// CHECK: #graph.target<name = "opencl"
func.func @model(%t: !t, %x: !x) {
  // CHECK: graph.matmul {{.*}}#opencl.gemm<rows =
  %0 = graph.matmul %t, %t
      attributes {graph.algorithm = #graph.algorithm<direct>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.conv {{.*}}<direct>, graph.schedule = #opencl.gemm<rows =
  %w = graph.constant dense<0.5> : !w
  %1 = graph.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1] groups 1
      attributes {graph.algorithm = #graph.algorithm<direct>}
      : !x, !w -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.conv {{.*}}<"winograd-f4x3">, graph.schedule = #opencl.gemm<rows =
  %2 = graph.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1] groups 1
      attributes {graph.algorithm = #graph.algorithm<"winograd-f4x3">}
      : !x, !w -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.pool {{.*}}#opencl.window<run = 1>
  %3 = graph.pool max %x window [3, 3] strides [1, 1] dilations [1, 1] pads [1, 1]
      attributes {graph.algorithm = #graph.algorithm<window>}
      : !x -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.softmax {{.*}}#opencl.rows<members =
  %4 = graph.softmax %t
      attributes {graph.algorithm = #graph.algorithm<"work-group">}
      : !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }

  // CHECK: graph.attention {{.*}}#opencl.attention<members = 8, teams = 16, rows = 2>
  %5 = graph.attention %t, %t, %t
      attributes {graph.algorithm = #graph.algorithm<attention>}
      : !t, !t, !t -> !t
      { ^bb0(%v: f32): graph.yield %v : f32 } then { ^bb0(%v: f32): graph.yield %v : f32 }

  // A schedule that is there stays.
  // CHECK: graph.pool {{.*}}#opencl.window<run = 3>
  %6 = graph.pool max %x window [3, 3] strides [1, 1] dilations [1, 1] pads [1, 1]
      attributes {graph.algorithm = #graph.algorithm<window>,
                  graph.schedule = #opencl.window<run = 3>}
      : !x -> !x { ^bb0(%v: f32): graph.yield %v : f32 }

  // Plain ops have no schedule, nor has an algorithm that OpenCL lacks.
  // CHECK-NOT: graph.schedule
  %7 = graph.matmul %t, %t
      attributes {graph.algorithm = #graph.algorithm<plain>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }
  %8 = graph.matmul %t, %t
      attributes {graph.algorithm = #graph.algorithm<tiled>}
      : !t, !t -> !t { ^bb0(%v: f32): graph.yield %v : f32 }

  return
}
