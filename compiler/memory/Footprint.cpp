#include "compiler/memory/Footprint.h"

#include "llvm/ADT/STLExtras.h"

#include <map>

namespace castnn {

Footprint::Footprint(int64_t offset, llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> strides,
                     int64_t elementBytes)
    : first(offset), last(offset - 1) {
  if (llvm::is_contained(shape, 0))
    return;
  for (auto [size, stride] : llvm::zip_equal(shape, strides))
    if (size > 1)
      axes.push_back({stride * elementBytes, size - 1});
  if (elementBytes > 1)
    axes.push_back({1, elementBytes - 1});
  llvm::sort(axes, [](const Axis &a, const Axis &b) { return a.stride > b.stride; });
  last = first;
  for (const Axis &axis : axes)
    last += axis.stride * axis.steps;
}

bool Footprint::repeatsBytes() const {
  int64_t reach = 0;
  for (const Axis &axis : llvm::reverse(axes)) {
    if (axis.stride <= reach)
      return true;
    reach += axis.stride * axis.steps;
  }
  return false;
}

/// Where the strides nest, the later axes leave each at most two counts to try.
bool Footprint::canReach(int64_t distance, llvm::ArrayRef<Axis> axes) {
  if (axes.empty() || axes.front().stride == 0)
    return distance == 0;
  int64_t rest = 0;
  for (const Axis &axis : axes.drop_front())
    rest += axis.stride * axis.steps;
  auto [stride, steps] = axes.front();
  for (int64_t count = std::max<int64_t>(0, -floorDiv(rest - distance, stride));
       count <= std::min(steps, floorDiv(distance, stride)); ++count)
    if (canReach(distance - count * stride, axes.drop_front()))
      return true;
  return false;
}

/// They meet if steps forward from this one's first byte, and back from the other's last, do.
bool Footprint::overlaps(const Footprint &other) const {
  if (isEmpty() || other.isEmpty() || last < other.first || other.last < first)
    return false;
  std::map<int64_t, int64_t, std::greater<>> steps;
  for (const Axis &axis : llvm::concat<const Axis>(axes, other.axes))
    steps[axis.stride] += axis.steps;
  llvm::SmallVector<Axis> both;
  for (auto [stride, count] : steps)
    both.push_back({stride, count});
  return canReach(other.last - first, both);
}

} // namespace castnn
