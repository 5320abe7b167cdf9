// The second method of Wu, Lin and Weng, "Probability Estimates for Multi-class Classification by
// Pairwise Coupling": coordinate descent on p'Qp, where p sums to 1. It stops early, so the result
// depends on the start and on the tolerance, which are LIBSVM's.
#include "compiler/import/ml/PairwiseCoupling.h"

namespace castnn::onnx {
namespace {

constexpr int64_t mostSweeps = 100;
constexpr double toleranceOfAllClasses = 0.005;

Tensor quadraticForm(Node &node, const Tensor &wins) {
  Tensor diagonal = node.reduceAxes(wins, 1, /*keep=*/false, graph::Combiner::Sum,
                                    [](ElementBuilder &, Val win, auto) { return win * win; });
  return node.map(wins.dtype, wins.sizes(), [&](ElementBuilder &b) {
    const Index &row = b.index(0), &i = b.index(1), &j = b.index(2);
    Val both = wins.read(b, {row, i, j}) * wins.read(b, {row, j, i});
    return select(b.value(i) == b.value(j), diagonal.read(b, {row, i}), -both);
  });
}

/// The descent for one row.
struct Descent {
  void run() {
    b.loop(classes(), [&](const Index &i) {
      p.store(b, {row, i}, b.floating(1 / static_cast<double>(q.dim(1)), b.f32()));
    });
    b.whileLoop(
        {b.integer(0, b.ir().getI32Type()), multiply()},
        [&](const Vals &state) { return (state[0] < mostSweeps) & isFar(state[1]); },
        [&](const Vals &state) {
          b.loop(classes(), {state[1]}, [&](const Index &i, const Vals &objective) {
            return Vals{step(i, objective[0])};
          });
          return Vals{state[0] + 1, multiply()};
        });
  }

  LoopRange classes() const { return {"class", 0, q.dim(1)}; }

  Val sumOver(function_ref<Val(const Index &)> term) {
    return b.loop(classes(), {b.floating(0, b.f32())},
                  [&](const Index &i, const Vals &sum) { return Vals{sum[0] + term(i)}; })[0];
  }

  /// Works out Qp, and gives the objective p'Qp.
  Val multiply() {
    return sumOver([&](const Index &i) {
      Val sum =
          sumOver([&](const Index &j) { return q.read(b, {row, i, j}) * p.load(b, {row, j}); });
      qp.store(b, {row, i}, sum);
      return p.load(b, {row, i}) * sum;
    });
  }

  /// At the optimum, each element of Qp equals the objective.
  Val isFar(Val objective) {
    Val error = b.loop(classes(), {objective.like(0)}, [&](const Index &i, const Vals &most) {
      return Vals{max(most[0], abs(qp.load(b, {row, i}) - objective))};
    })[0];
    return error >= toleranceOfAllClasses / static_cast<double>(q.dim(1));
  }

  /// Moves one probability and rescales all. Gives the new objective.
  Val step(const Index &i, Val objective) {
    Val curvature = q.read(b, {row, i, i});
    Val slope = qp.load(b, {row, i});
    Val change = (objective - slope) / curvature;
    Val total = change + 1;
    p.store(b, {row, i}, p.load(b, {row, i}) + change);
    b.loop(classes(), [&](const Index &j) {
      Val moved = qp.load(b, {row, j});
      qp.store(b, {row, j}, (moved + change * q.read(b, {row, i, j})) / total);
      p.store(b, {row, j}, p.load(b, {row, j}) / total);
    });
    return (objective + change * (change * curvature + slope * 2)) / total / total;
  }

  ElementBuilder &b;
  Index row;
  const Tensor &q;
  Buffer p;
  Buffer qp;
};

} // namespace

Tensor coupleProbabilities(Node &node, const Tensor &wins) {
  Sizes sizes = wins.sizes().slice(0, 2);
  if (wins.elementCount() == 0)
    return node.fill(wins.dtype, sizes, 0);
  Tensor q = quadraticForm(node, wins);
  return node.routine(wins.dtype, {sizes, sizes}, {wins.size(0)},
                      [&](ElementBuilder &b, ArrayRef<Buffer> results) {
                        Descent{b, b.index(0), q, results[0], results[1]}.run();
                      })[0];
}

} // namespace castnn::onnx
