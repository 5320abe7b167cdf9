#include "targets/opencl/generate/Boxes.h"

using namespace mlir;

namespace castnn::opencl {

SizeExpr countOf(const Box &box) { return clamp(box.count(), 0, product(box.shape())); }

Box flattened(const Box &box) { return Box(product(box.shape()), countOf(box)); }

Box tiled(const Box &box, int64_t dim, int64_t side) {
  const Box own = box.slice(dim, dim + 1);
  std::vector<Box::Axis> axes = own.axes();
  if (axes.back().bound % side != 0)
    axes = {{0, own.shape().front(), own.reach()}};
  axes.back() = {0, ceilDiv(axes.back().bound, side), ceilDiv(axes.back().size, side)};
  return box.slice(0, dim) + Box(axes) + box.slice(dim + 1, box.rank());
}

int64_t typicalOf(const SizeExpr &size) {
  return size.varies() ? std::max<int64_t>(size.typical(), 1) : size.typical();
}

/// Records the ranges of the variables that `index` has beyond those of `number`.
static void recordRanges(KernelBuilder &k, const Index &index, const Index &number) {
  for (const auto &[coefficient, atom] : index.terms()) {
    if (atom->kind != Index::Atom::Kind::Variable) {
      recordRanges(k, atom->dividend, number);
    } else if (!number.dependsOn(atom->id)) {
      const Value value = k.value(Index::variable(atom->id, atom->min, atom->max)).get();
      if (Operation *op = value.getDefiningOp())
        op->setAttr(largestAttrName, k.ir().getI64IntegerAttr(atom->max));
    }
  }
}

Indices coordinatesIn(KernelBuilder &k, const Box &box, const Index &number) {
  Indices coordinates = k.delinearize(number, box);
  for (const Index &coordinate : coordinates)
    recordRanges(k, coordinate, number);
  return coordinates;
}

Index positionIn(KernelBuilder &k, const Box &box, const Index &number) {
  return box.isPrefix() ? number : linearize(coordinatesIn(k, box, number), box.shape());
}

std::pair<Index, Index> splitBy(KernelBuilder &k, const Index &number, const SizeExpr &divisor) {
  std::pair<Index, Index> parts = k.split(number, divisor);
  recordRanges(k, parts.second, number);
  return parts;
}

Index lastOf(KernelBuilder &k, const SizeExpr &size) { return k.size(max(size, 1)) - 1; }

} // namespace castnn::opencl
