// From a model's raw scores, rows x classes, to its classes and to the scores that it gives out.
// The specification says little about a single column of scores. Exporters test their files with
// ONNX Runtime, so these functions treat one as it does.
#pragma once

#include "compiler/import/Node.h"

namespace castnn::onnx {

/// In the order of TreeEnsemble's numbers.
enum class PostTransform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// The node's `post_transform`, where that is a string.
Expected<PostTransform> postTransformOf(Node &node);

/// Only `Probit` changes a single column.
Tensor transformScores(Node &node, const Tensor &scores, PostTransform transform);

/// What the one score of a binary classifier is, which decides the score of the first class.
enum class BinaryScore : uint8_t { Probability, Margin };

/// The scores of both classes, from a single column. No softmax applies to them.
Tensor binaryScores(Node &node, const Tensor &score, BinaryScore kind, PostTransform transform);

/// The first class with the greatest score, for each row.
Tensor bestClasses(Node &node, const Tensor &scores);
/// 1 for each row whose score in `column` is above `threshold`, and else 0.
Tensor classesAbove(Node &node, const Tensor &scores, int64_t column, double threshold);

} // namespace castnn::onnx
