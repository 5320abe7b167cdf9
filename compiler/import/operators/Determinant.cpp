// Det and ONNX Runtime's Inverse, by Gaussian elimination with partial pivoting.
#include "compiler/import/operators/Slicing.h"

namespace castnn::onnx {
namespace {

/// The square matrix that one task works on in place. Further columns may follow it.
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
    b.loop({"column", step, width}, [&](const Index &column) {
      Val displaced = load(step, column);
      store(step, column, load(chosen, column));
      store(chosen, column, displaced);
    });
    Val pivot = load(step, step);
    b.loop({"row", step + 1, size}, [&](const Index &row) {
      Val ratio = load(row, step) / pivot;
      ratio = select(pivot == 0, pivot, ratio);
      b.loop({"column", step + 1, width}, [&](const Index &column) {
        Val removed = ratio * load(step, column);
        store(row, column, load(row, column) - removed);
      });
    });
    return select(b.less(step, chosen), -pivot, pivot);
  }

  /// After elimination, turns the further columns into the solutions that have them as right sides.
  void substitute() const {
    b.loop({"step", 0, size}, [&](const Index &step) {
      Index row = toIndex(b, toInt64(b, size - 1 - step), side);
      b.loop({"column", size, width}, [&](const Index &column) {
        Vals rest = b.loop({"known", row + 1, size}, {load(row, column)},
                           [&](const Index &known, const Vals &sum) {
                             Val factor = load(row, known);
                             return Vals{sum[0] - factor * load(known, column)};
                           });
        store(row, column, rest[0] / load(row, row));
      });
    });
  }

  ElementBuilder &b;
  Buffer matrices;
  Size side;
  Index size = side.index(b);
  Index width = size;
};

Expected<Tensor> squareMatrices(Node &node) {
  Tensor x = node.input(0);
  std::optional<Size> side = x.rank() < 2 ? std::nullopt : node.unify(x.size(-1), x.size(-2));
  if (!side)
    return makeError("the input must be square matrices, but is {0}", x.str());
  return node.conform(x, "the input", x.sizes().slice(0, x.rank() - 2) + Sizes{*side, *side});
}

Expected<Results> det(Node &node) {
  Tensor x = TRY(squareMatrices(node));
  Sizes batch = x.sizes().slice(0, x.rank() - 2);
  Tensor ones = node.fill(x.dtype, batch, 1);
  if (x.elementCount() == 0)
    return ones;
  return node.routine({ones, x}, batch, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    Elimination matrix{b, out[1], x.size(-1)};
    b.loop({"step", 0, matrix.size}, [&](const Index &step) {
      Val factor = matrix.eliminate(step);
      out[0].store(b, b.indices(), out[0].load(b, b.indices()) * factor);
    });
  })[0];
}

Expected<Results> inverse(Node &node) {
  Tensor x = TRY(squareMatrices(node));
  if (x.elementCount() == 0)
    return x;
  int64_t last = x.rank() - 1;
  Size side = x.size(last);
  Tensor identity = node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val one = b.floating(1, x.elementType());
    return select(toInt64(b, b.index(last) - b.index(last - 1)) == 0, one, one.like(0));
  });
  Tensor both = TRY(node.concat({x, identity}, last));
  auto solve = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    Elimination matrix{b, out[0], side};
    matrix.width = matrix.size * 2;
    b.loop({"step", 0, matrix.size}, [&](const Index &step) { matrix.eliminate(step); });
    matrix.substitute();
  };
  Tensor solved = node.routine(both, x.sizes().slice(0, last - 1), solve)[0];
  return sliceFrom(node, solved, last, side.expr(), side);
}

constexpr Operator operators[] = {
    {"Det", 11, "F", "", det},
    {"com.microsoft.Inverse", 1, "F", "", inverse},
};

} // namespace

ArrayRef<Operator> determinantOperators() { return operators; }

} // namespace castnn::onnx
