#include "compiler/memory/Planes.h"

#include "compiler/memory/OperandStrides.h"
#include "dialects/graph/Planar.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

Shape planarStrides(ArrayRef<int64_t> shape) {
  Shape sizes(shape);
  std::rotate(sizes.begin() + 1, sizes.end() - 1, sizes.end());
  Shape strides = denseStrides(sizes);
  std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  return strides;
}

bool hasContiguousLines(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  for (size_t dim = shape.size() - 2; dim > 0; --dim)
    if (shape[dim] > 1)
      return strides[dim] == 1;
  return true;
}

Shape naturalStrides(Value root) {
  ArrayRef<int64_t> shape = shapeOf(root);
  return isPlanar(root.getDefiningOp()) ? planarStrides(shape) : denseStrides(shape);
}

bool canBeWrittenWith(Value root, ArrayRef<int64_t> strides) {
  ArrayRef<int64_t> shape = shapeOf(root);
  if (!isPlanar(root.getDefiningOp()))
    return hasContiguousRows(shape, strides);
  return shape.back() <= fewChannels || hasContiguousLines(shape, strides);
}

} // namespace castnn
