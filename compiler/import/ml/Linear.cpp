// Linear models, as scikit-learn's regressions export them.
#include "compiler/import/Operator.h"
#include "compiler/import/ml/ClassLabels.h"
#include "compiler/import/ml/Parameters.h"
#include "compiler/import/ml/Scores.h"

namespace castnn::onnx {
namespace {

Expected<Tensor> rawScores(Node &node, int64_t targets) {
  Reals coefficients = TRY(realsOf(node, "coefficients"));
  if (std::ssize(coefficients) < targets)
    return makeError("'coefficients' has {0} values, but needs a row for each of {1} scores",
                     coefficients.size(), targets);
  Reals intercepts =
      node.reals("intercepts").empty() ? Reals(targets) : TRY(realsOf(node, "intercepts", targets));
  return linearScores(node, TRY(featureRows(node)), coefficients, intercepts);
}

Expected<Results> linearClassifier(Node &node) {
  int64_t classes = TRY(countClasses(node));
  PostTransform transform = TRY(postTransformOf(node));
  size_t intercepts = node.reals("intercepts").size();
  bool hasOneRow = intercepts > 0
                       ? intercepts == 1
                       : std::ssize(node.reals("coefficients")) == TRY(featureRows(node)).dim(1);
  if (classes == 2 && hasOneRow) {
    Tensor score = TRY(rawScores(node, 1));
    return Results{TRY(labelsOf(node, classesAbove(node, score, 0, 0))),
                   binaryScores(node, score, BinaryScore::Probability, transform)};
  }
  Tensor scores = TRY(rawScores(node, classes));
  return Results{TRY(labelsOf(node, bestClasses(node, scores))),
                 transformScores(node, scores, transform)};
}

Expected<Results> linearRegressor(Node &node) {
  Tensor scores = TRY(rawScores(node, TRY(node.size("targets", 1, 1))));
  return transformScores(node, scores, TRY(postTransformOf(node)));
}

constexpr Operator operators[] = {
    {"ai.onnx.ml.LinearClassifier", 1, "N",
     "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform",
     linearClassifier},
    {"ai.onnx.ml.LinearRegressor", 1, "N", "coefficients intercepts post_transform targets",
     linearRegressor},
};

} // namespace

ArrayRef<Operator> linearModelOperators() { return operators; }

} // namespace castnn::onnx
