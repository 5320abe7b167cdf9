// Det, by Gaussian elimination with partial pivoting.
#include "compiler/import/Operator.h"

namespace castnn::onnx {
namespace {

/// The square matrix that one task works on in place.
struct Elimination {
  Val load(const Index &row, const Index &column) const {
    return matrices.load(b, joined(b.indices(), {row, column}));
  }
  void store(const Index &row, const Index &column, Val element) const {
    matrices.store(b, joined(b.indices(), {row, column}), element);
  }

  /// The row from `step` on with the largest element in column `step`.
  Index pivotRow(const Index &step) const {
    auto compare = [&](const Index &row, const Vals &best) {
      Val magnitude = abs(load(row, step));
      Val isBetter = magnitude > best[1];
      return Vals{select(isBetter, toInt64(b, row), best[0]), select(isBetter, magnitude, best[1])};
    };
    Vals first = {toInt64(b, step), abs(load(step, step))};
    return toIndex(b, b.loop({"row", step + 1, size}, first, compare)[0], side);
  }

  /// Clears column `step` below the diagonal, and gives that step's factor of the determinant.
  Val eliminate(const Index &step) const {
    Index chosen = pivotRow(step);
    b.loop({"column", step, size}, [&](const Index &column) {
      Val displaced = load(step, column);
      store(step, column, load(chosen, column));
      store(chosen, column, displaced);
    });
    Val pivot = load(step, step);
    b.loop({"row", step + 1, size}, [&](const Index &row) {
      Val ratio = load(row, step) / pivot;
      ratio = select(pivot == 0, pivot, ratio);
      b.loop({"column", step + 1, size}, [&](const Index &column) {
        Val removed = ratio * load(step, column);
        store(row, column, load(row, column) - removed);
      });
    });
    return select(b.less(step, chosen), -pivot, pivot);
  }

  ElementBuilder &b;
  Buffer matrices;
  Size side;
  Index size = side.index(b);
};

Expected<Results> det(Node &node) {
  Tensor x = node.input(0);
  std::optional<Size> side = x.rank() < 2 ? std::nullopt : node.unify(x.size(-1), x.size(-2));
  if (!side)
    return makeError("the input must be square matrices, but is {0}", x.str());
  Sizes batch = x.sizes().slice(0, x.rank() - 2);
  x = TRY(node.conform(x, "the input", batch + Sizes{*side, *side}));
  Tensor ones = node.fill(x.dtype, batch, 1);
  if (x.elementCount() == 0)
    return ones;
  return node.routine({ones, x}, batch, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    Elimination matrix{b, out[1], *side};
    b.loop({"step", 0, matrix.size}, [&](const Index &step) {
      Val factor = matrix.eliminate(step);
      out[0].store(b, b.indices(), out[0].load(b, b.indices()) * factor);
    });
  })[0];
}

constexpr Operator operators[] = {
    {"Det", 11, "F", "", det},
};

} // namespace

ArrayRef<Operator> determinantOperators() { return operators; }

} // namespace castnn::onnx
