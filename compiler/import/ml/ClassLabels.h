// The labels of a classifier, which its `classlabels_` attribute lists.
#pragma once

#include "compiler/import/Node.h"

namespace castnn::onnx {

/// Fails if the node lists none.
Expected<int64_t> countClasses(Node &node);

/// The label of each of `classes`, which are integers below `countClasses`.
Expected<Tensor> labelsOf(Node &node, const Tensor &classes);

} // namespace castnn::onnx
