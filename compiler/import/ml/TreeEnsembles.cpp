// Random forests and boosted trees.
#include "compiler/import/Operator.h"
#include "compiler/import/ml/ClassLabels.h"
#include "compiler/import/ml/PackForest.h"
#include "compiler/import/ml/Scores.h"

#include "llvm/ADT/SetVector.h"

#include <map>
#include <set>

namespace castnn::onnx {
namespace {

using graph::Combiner;

/// In the order of TreeEnsemble's numbers.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

Expected<int64_t> countTargets(Node &node) {
  int64_t targets = TRY(node.requiredSize("n_targets"));
  if (targets > maxKnownElements)
    return makeError("'n_targets' is {0}, but may be at most {1}", targets, maxKnownElements);
  return targets;
}

/// Doubles stay doubles, and all else is compared and summed as floats.
Expected<Tensor> aggregateVotes(Node &node, const Forest &forest, Aggregate aggregate) {
  Tensor rows =
      TRY(featureRows(node, node.input(0).dtype == DType::Double ? DType::Double : DType::Float));
  Combiner combiner = aggregate == Aggregate::Min   ? Combiner::Min
                      : aggregate == Aggregate::Max ? Combiner::Max
                                                    : Combiner::Sum;
  Tensor totals = TRY(combineVotes(node, rows, forest, combiner));
  if (aggregate != Aggregate::Average || forest.roots.empty())
    return totals;
  return node.map(totals.dtype, totals, [&](Val total) { return total / forest.roots.size(); });
}

Expected<Tensor> addBaseValues(Node &node, const Tensor &totals, ArrayRef<double> base) {
  if (base.empty())
    return totals;
  TRY(expectCount("base_values", base.size(), totals.dim(1)));
  return node.elementwise(totals.dtype,
                          {totals, node.floatConstant(totals.dtype, totals.dim(1), base)},
                          [](ArrayRef<Val> x) { return x[0] + x[1]; });
}

Expected<Results> treeEnsemble(Node &node) {
  auto numbered = [&]<typename Enum>(StringRef name, Enum fallback, Enum last) -> Expected<Enum> {
    int64_t number = node.integer(name, static_cast<int64_t>(fallback));
    if (number < 0 || number > static_cast<int64_t>(last))
      return makeError("'{0}' is {1}, but must be from 0 to {2}", name, number,
                       static_cast<int64_t>(last));
    return static_cast<Enum>(number);
  };
  Aggregate aggregate = TRY(numbered("aggregate_function", Aggregate::Sum, Aggregate::Max));
  auto transform = TRY(numbered("post_transform", PostTransform::None, PostTransform::Probit));
  Forest forest = TRY(readForestByPositions(node, TRY(countTargets(node))));
  Tensor scores = transformScores(node, TRY(aggregateVotes(node, forest, aggregate)), transform);
  return node.cast(scores, node.input(0).dtype);
}

Expected<Results> treeEnsembleRegressor(Node &node) {
  StringRef name = TRY(node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  Aggregate aggregate = name == "SUM"       ? Aggregate::Sum
                        : name == "AVERAGE" ? Aggregate::Average
                        : name == "MIN"     ? Aggregate::Min
                                            : Aggregate::Max;
  Forest forest = TRY(readForestByIds(node, "target_", TRY(countTargets(node))));
  Tensor scores = TRY(addBaseValues(node, TRY(aggregateVotes(node, forest, aggregate)),
                                    TRY(realsOf(node, "base_values"))));
  return transformScores(node, node.cast(scores, DType::Float), TRY(postTransformOf(node)));
}

/// A class without a vote or a base value cannot win, though its 0 may be the greatest score.
Expected<Tensor> hideUnvoted(Node &node, const Tensor &scores, Forest forest) {
  for (Forest::TreeNode &leaf : forest.nodes)
    for (Forest::Vote &vote : leaf.votes)
      vote.weight = 1;
  Tensor counts = TRY(aggregateVotes(node, forest, Aggregate::Sum));
  return node.elementwise(scores.dtype, {scores, counts}, [](ArrayRef<Val> x) {
    return select(x[1] == 0, x[0].like(-HUGE_VAL), x[0]);
  });
}

/// Whether each class is sure of a vote: from some tree, all of whose leaves vote for it.
bool votesForEveryClass(const Forest &forest) {
  std::set<int64_t> sure;
  for (int64_t root : forest.roots) {
    std::map<int64_t, int64_t> leavesFor;
    int64_t leaves = 0;
    llvm::SetVector<int64_t> reached(&root, &root + 1);
    for (size_t next = 0; next < reached.size(); ++next) {
      const Forest::TreeNode &own = forest.nodes[reached[next]];
      if (own.mode != Forest::Mode::Leaf) {
        reached.insert_range(std::array{own.ifTrue, own.ifFalse});
        continue;
      }
      for (const Forest::Vote &vote : own.votes)
        if (int64_t &count = leavesFor[vote.target]; count == leaves)
          ++count;
      ++leaves;
    }
    for (auto [target, count] : leavesFor)
      if (count == leaves)
        sure.insert(target);
    if (std::ssize(sure) == forest.targets)
      return true;
  }
  return false;
}

Expected<Results> treeEnsembleClassifier(Node &node) {
  int64_t classes = TRY(countClasses(node));
  PostTransform transform = TRY(postTransformOf(node));
  Forest forest = TRY(readForestByIds(node, "class_", classes));
  Reals base = TRY(realsOf(node, "base_values"));
  std::set<int64_t> voted;
  double leastWeight = HUGE_VAL;
  forest.forEachVote([&](const Forest::Vote &vote) {
    voted.insert(vote.target);
    leastWeight = std::min(leastWeight, vote.weight);
  });

  // Exporters give a binary classifier one score, the second class's, and file it under the first.
  bool isBinary = classes == 2 && voted.size() == 1;
  if (isBinary && voted.contains(0) && base.size() < 2)
    forest.targets = 1;
  if (!base.empty() && std::ssize(base) < forest.targets)
    base.resize(forest.targets);
  Tensor totals = TRY(addBaseValues(node, TRY(aggregateVotes(node, forest, Aggregate::Sum)), base));
  Tensor scores = node.cast(totals, DType::Float);
  if (isBinary) {
    auto kind = leastWeight >= 0 ? BinaryScore::Probability : BinaryScore::Margin;
    Tensor winners =
        classesAbove(node, totals, *voted.begin(), kind == BinaryScore::Probability ? 0.5 : 0);
    return Results{TRY(labelsOf(node, winners)), forest.targets == 1
                                                     ? binaryScores(node, scores, kind, transform)
                                                     : transformScores(node, scores, transform)};
  }
  if (base.empty() && leastWeight <= 0 && !votesForEveryClass(forest))
    totals = TRY(hideUnvoted(node, totals, std::move(forest)));
  return Results{TRY(labelsOf(node, bestClasses(node, totals))),
                 transformScores(node, scores, transform)};
}

#define CASTNN_NODES_BY_IDS                                                                        \
  "base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates "          \
  "nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids "            \
  "nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor post_transform "

constexpr Operator operators[] = {
    {"ai.onnx.ml.TreeEnsemble", 5, "F",
     "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
     "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "
     "nodes_modes nodes_splits nodes_trueleafs nodes_truenodeids post_transform tree_roots",
     treeEnsemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, "N",
     CASTNN_NODES_BY_IDS "class_ids class_nodeids class_treeids class_weights "
                         "class_weights_as_tensor classlabels_int64s classlabels_strings",
     treeEnsembleClassifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, "N",
     CASTNN_NODES_BY_IDS "aggregate_function n_targets target_ids target_nodeids target_treeids "
                         "target_weights target_weights_as_tensor",
     treeEnsembleRegressor},
};
#undef CASTNN_NODES_BY_IDS

} // namespace

ArrayRef<Operator> treeOperators() { return operators; }

} // namespace castnn::onnx
