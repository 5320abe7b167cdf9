#include "compiler/import/ml/Scores.h"

#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Softmax.h"

#include <numbers>

namespace castnn::onnx {

Expected<PostTransform> postTransformOf(Node &node) {
  static constexpr StringRef names[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  StringRef name = TRY(node.choice("post_transform", names));
  return static_cast<PostTransform>(llvm::find(names, name) - names);
}

/// By Winitzki's approximation of the inverse error function, as in ONNX's reference evaluator.
static Val probit(Val probability) {
  constexpr double a = 0.147;
  Val x = 2 * probability - 1;
  Val logarithm = log((1 - x) * (1 + x));
  Val middle = 2 / (std::numbers::pi * a) + logarithm * 0.5;
  Val magnitude = sqrt(sqrt(middle * middle - logarithm * (1 / a)) - middle) * std::numbers::sqrt2;
  return select(x < 0, -magnitude, magnitude);
}

static Val hideZero(Val score) {
  constexpr double tiny = 1e-7;
  return select(abs(score) <= tiny, score.like(-HUGE_VAL), score);
}

Tensor transformScores(Node &node, const Tensor &scores, PostTransform transform) {
  if (scores.elementCount() == 0 || (scores.dim(1) == 1 && transform != PostTransform::Probit))
    return scores;
  switch (transform) {
  case PostTransform::None: return scores;
  case PostTransform::Softmax: return softmax(node, scores);
  case PostTransform::Logistic: return node.map(scores.dtype, scores, sigmoid);
  case PostTransform::SoftmaxZero: return softmax(node, node.map(scores.dtype, scores, hideZero));
  case PostTransform::Probit: return node.map(scores.dtype, scores, probit);
  }
  llvm_unreachable("not a post-transform");
}

Tensor binaryScores(Node &node, const Tensor &score, BinaryScore kind, PostTransform transform) {
  bool negates = transform == PostTransform::Logistic ||
                 (kind == BinaryScore::Margin && transform != PostTransform::Probit);
  Tensor both = node.map(score.dtype, {score.size(0), 2}, [&](ElementBuilder &b) {
    Val second = score.read(b, {b.index(0), 0});
    return select(b.less(b.index(1), 1), negates ? -second : 1 - second, second);
  });
  if (transform == PostTransform::Softmax || transform == PostTransform::SoftmaxZero)
    return both;
  return transformScores(node, both, transform);
}

Tensor bestClasses(Node &node, const Tensor &scores) {
  return node.pick(node.argExtreme(scores, 1, /*greatest=*/true, /*last=*/false), 1, 0);
}

Tensor classesAbove(Node &node, const Tensor &scores, int64_t column, double threshold) {
  return node.map(DType::Int64, node.pick(scores, 1, column),
                  [&](Val score) { return castElement(score > threshold, DType::Int64); });
}

} // namespace castnn::onnx
