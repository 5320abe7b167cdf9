#include "compiler/support/Box.h"

#include "llvm/ADT/STLExtras.h"

namespace castnn {

Box::Box(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<SizeExpr> sizes) {
  for (auto [dim, bound] : llvm::enumerate(shape))
    axisList.push_back({static_cast<int64_t>(dim), bound, sizes.empty() ? bound : sizes[dim]});
}

Shape Box::shape() const {
  Shape shape(rank(), 1);
  for (const Axis &axis : axisList)
    shape[axis.dim] *= axis.bound;
  return shape;
}

bool Box::isFull() const {
  return llvm::all_of(axisList, [](const Axis &axis) { return axis.isFull(); });
}

SizeExpr Box::count() const {
  SizeExpr count = 1;
  for (const Axis &axis : axisList)
    count = count * axis.size;
  return count;
}

Box Box::slice(int64_t begin, int64_t end) const {
  Box part;
  for (const Axis &axis : axisList)
    if (axis.dim >= begin && axis.dim < end)
      part.axisList.push_back({axis.dim - begin, axis.bound, axis.size});
  return part;
}

Box Box::operator+(const Box &rhs) const {
  Box both = *this;
  for (const Axis &axis : rhs.axisList)
    both.axisList.push_back({axis.dim + rank(), axis.bound, axis.size});
  return both;
}

bool Box::isPrefix() const {
  bool isInner = false;
  for (const Axis &axis : axisList) {
    if (isInner && !axis.isFull())
      return false;
    isInner |= axis.bound > 1 || !axis.isFull();
  }
  return true;
}

SizeExpr Box::reach() const {
  if (isPrefix())
    return count();
  SizeExpr last = 0;
  for (const Axis &axis : axisList)
    last = last * axis.bound + axis.size - 1;
  return max(last + 1, 0);
}

SizeExpr Box::size(int64_t dim) const {
  dim += dim < 0 ? rank() : 0;
  return slice(dim, dim + 1).reach();
}

} // namespace castnn
