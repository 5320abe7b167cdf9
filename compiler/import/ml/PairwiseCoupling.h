// The probabilities of several classes, from those of each class against each other.
#pragma once

#include "compiler/import/Node.h"

namespace castnn::onnx {

/// `wins` is rows x classes x classes: the probability of one class against another, and 0 against
/// itself. Gives rows x classes.
Tensor coupleProbabilities(Node &node, const Tensor &wins);

} // namespace castnn::onnx
