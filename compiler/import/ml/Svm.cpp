// Support vector machines, in LIBSVM's layout; or in LIBLINEAR's, which has no vectors.
#include "compiler/import/Operator.h"
#include "compiler/import/ml/ClassLabels.h"
#include "compiler/import/ml/PairwiseCoupling.h"
#include "compiler/import/ml/Scores.h"
#include "compiler/import/ml/SupportVectors.h"
#include "compiler/import/operators/Elementwise.h"

namespace castnn::onnx {
namespace {

Expected<double> firstRho(Node &node) {
  if (node.reals("rho").empty())
    return makeError("the attribute 'rho' is missing");
  return node.reals("rho").front();
}

Expected<Tensor> scoresWithoutVectors(Node &node, int64_t count) {
  return linearScores(node, TRY(featureRows(node)), TRY(realsOf(node, "coefficients")),
                      Reals(count, TRY(firstRho(node))));
}

/// As in ONNX Runtime, no `post_transform` applies.
Expected<Results> svmRegressor(Node &node) {
  TRY(postTransformOf(node));
  int64_t count = TRY(node.size("n_supports", 0, 0));
  Tensor score;
  if (count == 0) {
    score = TRY(scoresWithoutVectors(node, 1));
  } else {
    double rho = TRY(firstRho(node));
    SupportVectors vectors = TRY(SupportVectors::read(node, count));
    Tensor sum = TRY(vectors.weightedSums(0, count, TRY(realsOf(node, "coefficients", count))));
    score = node.map(DType::Float, sum, [&](Val x) { return x + rho; });
  }
  if (node.integer("one_class", 0) == 0)
    return score;
  return node.map(DType::Float, score, [](Val x) { return select(x > 0, x.like(1), x.like(-1)); });
}

/// A machine for each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
class OneVersusOne {
public:
  OneVersusOne(Node &node, int64_t classes)
      : node(node), classes(classes), pairs(classes * (classes - 1) / 2) {}

  /// Rows x pairs, positive where the first of the pair wins. The vectors of a class have a row of
  /// coefficients for each other class.
  Expected<Tensor> decisions() {
    Shape counts = TRY(node.sizes("vectors_per_class", classes, 0));
    int64_t total = llvm::sum_of(counts);
    Tensor rho = TRY(perPair("rho"));
    SupportVectors vectors = TRY(SupportVectors::read(node, total));
    Reals coefficients = TRY(realsOf(node, "coefficients", (classes - 1) * total));
    Tensors parts;
    for (int64_t first = 0; int64_t count : counts)
      parts.push_back(
          TRY(vectors.weightedSums(std::exchange(first, first + count), count, coefficients)));
    Tensor sums = TRY(node.concat(parts, 1));

    Shape columns;
    for (int64_t i = 0; i < classes; ++i)
      for (int64_t j = i + 1; j < classes; ++j)
        columns.append({i * (classes - 1) + j - 1, j * (classes - 1) + i});
    Tensor columnsOfPair = node.integerConstant(DType::Int32, {pairs, 2}, columns);
    return node.map(DType::Float, {sums.size(0), pairs}, [&](ElementBuilder &b) {
      auto share = [&](int64_t side) {
        Val column = columnsOfPair.read(b, {b.index(1), side});
        return sums.read(b, {b.index(0), toIndex(b, column, sums.dim(1))});
      };
      Val first = share(0);
      Val both = first + share(1);
      return both + rho.read(b);
    });
  }

  /// Rows x classes: how many pairs each class wins.
  Tensor votes(const Tensor &decisions) {
    Tensor firstWins = node.map(DType::Float, decisions,
                                [](Val x) { return select(x > 0, x.like(1), x.like(0)); });
    return node.reduceAxes(winsOfEachClass(firstWins), 2, /*keep=*/false, graph::Combiner::Sum);
  }

  /// By Platt's scaling of each pair.
  Expected<Tensor> probabilities(const Tensor &decisions) {
    constexpr double least = 1e-7;
    Tensor firstWins = TRY(
        node.elementwise(DType::Float, {decisions, TRY(perPair("prob_a")), TRY(perPair("prob_b"))},
                         [](ArrayRef<Val> x) {
                           return min(max(sigmoid(-(x[0] * x[1] + x[2])), least), 1 - least);
                         }));
    return coupleProbabilities(node, winsOfEachClass(firstWins));
  }

private:
  Expected<Tensor> perPair(StringRef name) {
    return node.floatConstant(DType::Float, pairs, TRY(realsOf(node, name, pairs)));
  }

  /// Rows x classes x classes, from the share of each pair that goes to its first class.
  Tensor winsOfEachClass(const Tensor &firstWins) {
    Shape numbers(classes * classes);
    for (int64_t i = 0, pair = 0; i < classes; ++i)
      for (int64_t j = i + 1; j < classes; ++j)
        numbers[i * classes + j] = numbers[j * classes + i] = pair++;
    Tensor pairOf = node.integerConstant(DType::Int32, {classes, classes}, numbers);
    return node.map(DType::Float, {firstWins.size(0), classes, classes}, [&](ElementBuilder &b) {
      Val share = firstWins.read(b, {b.index(0), toIndex(b, pairOf.read(b), pairs)});
      Val ofSecond = select(b.less(b.index(2), b.index(1)), 1 - share, share.like(0));
      return select(b.less(b.index(1), b.index(2)), share, ofSecond);
    });
  }

  Node &node;
  int64_t classes;
  int64_t pairs;
};

Expected<Results> svmClassifier(Node &node) {
  int64_t classes = TRY(countClasses(node));
  PostTransform transform = TRY(postTransformOf(node));
  if (llvm::all_of(node.integers("vectors_per_class"), [](int64_t count) { return count == 0; })) {
    Tensor scores = TRY(scoresWithoutVectors(node, classes));
    return Results{TRY(labelsOf(node, bestClasses(node, scores))),
                   transformScores(node, scores, transform)};
  }
  if (classes < 2)
    return makeError("it has support vectors, and so needs two classes or more");
  TRY(checkShape({TRY(featureRows(node)).dim(0), classes, classes}));
  OneVersusOne machines(node, classes);
  Tensor decisions = TRY(machines.decisions());
  Tensor labels = TRY(labelsOf(node, bestClasses(node, machines.votes(decisions))));
  if (!node.reals("prob_a").empty() || !node.reals("prob_b").empty())
    return Results{labels,
                   transformScores(node, TRY(machines.probabilities(decisions)), transform)};
  if (classes > 2)
    return Results{labels, transformScores(node, decisions, transform)};
  auto kind = transform == PostTransform::None ? BinaryScore::Margin : BinaryScore::Probability;
  return Results{labels, binaryScores(node, decisions, kind, transform)};
}

constexpr Operator operators[] = {
    {"ai.onnx.ml.SVMClassifier", 1, "N",
     "classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform "
     "prob_a prob_b rho support_vectors vectors_per_class",
     svmClassifier},
    {"ai.onnx.ml.SVMRegressor", 1, "N",
     "coefficients kernel_params kernel_type n_supports one_class post_transform rho "
     "support_vectors",
     svmRegressor},
};

} // namespace

ArrayRef<Operator> svmOperators() { return operators; }

} // namespace castnn::onnx
