// The classification losses.
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/Softmax.h"

namespace castnn::onnx {
namespace {

/// `logs` is N x classes x ..., and the labels are N x ....
Expected<Tensor> negativeLogLikelihood(Node &node, const Tensor &logs) {
  Tensor labels = node.input(1);
  Tensor weights = node.input(2);
  StringRef reduction = TRY(node.choice("reduction", {"mean", "sum", "none"}));
  Sizes sizes = logs.sizes().slice(0, 1) + logs.sizes().slice(2);
  labels = TRY(node.conform(labels, "the labels", sizes));
  weights = TRY(node.conform(weights, "the weights", {logs.size(1)}));

  // The weight of each label, or its loss; either is 0 for a label that is ignored.
  auto perLabel = [&](bool wantsLoss) {
    return node.map(logs.dtype, sizes, [&](ElementBuilder &b) {
      Val given = castElement(labels.read(b), DType::Int64);
      Val counts =
          node.has("ignore_index") ? given != node.integer("ignore_index", 0) : b.boolean(true);
      Index label = checkedPosition(b, given, logs.size(1), counts & sizes.cover(b, b.indices()));
      Val term = weights ? weights.read(b, label) : b.integer(1, logs.elementType());
      if (wantsLoss)
        term = term * -logs.read(b, inserted(b.indices(), 1, label));
      return select(counts, term, term.like(0));
    });
  };
  auto sum = [&](const Tensor &x) {
    return node.reduceAxes(x, axesBetween(0, x.rank()), false, graph::Combiner::Sum);
  };
  if (reduction != "mean")
    return reduction == "none" ? perLabel(true) : sum(perLabel(true));
  return node.elementwise(logs.dtype, {sum(perLabel(true)), sum(perLabel(false))},
                          [](ArrayRef<Val> in) { return in[0] / in[1]; });
}

Expected<Results> negativeLogLikelihoodLoss(Node &node) {
  TRY(expectRankAtLeast(node.input(0), "the input", 2));
  return negativeLogLikelihood(node, node.input(0));
}

Expected<Results> softmaxCrossEntropyLoss(Node &node) {
  Tensor scores = node.input(0);
  TRY(expectRankAtLeast(scores, "the scores", 2));
  int64_t last = scores.rank() - 1;
  Tensor logs = node.moveAxis(logSoftmax(node, node.moveAxis(scores, 1, last)), last, 1);
  return Tensors{TRY(negativeLogLikelihood(node, logs)), logs};
}

constexpr Operator operators[] = {
    {"NegativeLogLikelihoodLoss", 12, "Fi|F", "ignore_index reduction", negativeLogLikelihoodLoss},
    {"SoftmaxCrossEntropyLoss", 12, "Fi|F", "ignore_index reduction", softmaxCrossEntropyLoss},
};

} // namespace

ArrayRef<Operator> lossOperators() { return operators; }

} // namespace castnn::onnx
