// RUN: castnn-opt %s --split-input-file --verify-diagnostics

!keys = tensor<5x2xi32>
!nodes = tensor<3x2xi32>
!roots = tensor<2x1xi32>
!weights = tensor<2x3xf32>

func.func @narrow_result(%keys: !keys, %nodes: !nodes, %roots: !roots, %weights: !weights) {
  // expected-error @+1 {{needs a result of rows x (groups * the width of its weights)}}
  %0 = graph.trees sum %keys, %nodes, %roots, %weights column_bits 16 depth 1
      : !keys, !nodes, !roots, !weights -> tensor<5x3xf32> {
  ^bb0(%total: f32):
    graph.yield %total : f32
  }
  return
}

// -----

!words = tensor<1x2xi32>
!weights = tensor<1x1xf32>

func.func @no_room_for_children(%words: !words, %weights: !weights) {
  // expected-error @+1 {{needs nodes of two words of its keys' type, with room for the columns}}
  %0 = graph.trees sum %words, %words, %words, %weights column_bits 32 depth 1
      : !words, !words, !words, !weights -> !weights {
  ^bb0(%total: f32):
    graph.yield %total : f32
  }
  return
}

// -----

!words = tensor<1x2xi32>
!weights = tensor<1x1xf32>

func.func @wrong_epilogue(%words: !words, %weights: !weights) {
  // expected-error @+1 {{needs an epilogue from its weights' type to its result's}}
  %0 = graph.trees max %words, %words, %words, %weights column_bits 16 depth 1
      : !words, !words, !words, !weights -> tensor<1x1xf64> {
  ^bb0(%total: f64):
    graph.yield %total : f64
  }
  return
}
