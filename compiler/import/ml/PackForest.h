// Builds the `graph.trees` of a forest.
#pragma once

#include "compiler/import/ml/Forest.h"

namespace castnn::onnx {

/// Rows x targets, of the type of `rows`, which is float or double. A target for which no leaf
/// votes gets 0.
Expected<Tensor> combineVotes(Node &node, const Tensor &rows, const Forest &forest,
                              graph::Combiner combiner);

} // namespace castnn::onnx
