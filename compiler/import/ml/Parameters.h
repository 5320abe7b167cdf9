// What the models of `ai.onnx.ml` share: rows of features, and parameters that are attributes.
#pragma once

#include "compiler/import/Node.h"

namespace castnn::onnx {

using Reals = llvm::SmallVector<double, 0>;

/// The node's input as rows x features, of `dtype`. A vector is one row.
Expected<Tensor> featureRows(Node &node, DType dtype = DType::Float);

/// A list of floats, or the tensor `NAME_as_tensor` that takes its place; empty if both are
/// missing.
Expected<Reals> realsOf(Node &node, StringRef name);
/// The same, which must have `count` values.
Expected<Reals> realsOf(Node &node, StringRef name, int64_t count);
/// The elements of an attribute that is a tensor; empty if it is missing.
Expected<Reals> elementsOf(Node &node, StringRef name);

Error expectCount(StringRef name, size_t given, int64_t count);

/// `rows` times the transpose of `weights`, which has a row for each of `intercepts`, plus those.
Expected<Tensor> linearScores(Node &node, const Tensor &rows, ArrayRef<double> weights,
                              ArrayRef<double> intercepts);

} // namespace castnn::onnx
