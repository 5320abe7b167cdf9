#include "targets/cpu/schedule/WinogradAxes.h"

namespace castnn {

static SizeExpr patchesFor(const SizeExpr &outputs, const WinogradAxis &axis) {
  if (axis.phases() == 1)
    return ceilDiv(outputs, axis.tile);
  int64_t span = axis.tile * axis.phases();
  return outputs / span * axis.phases() + min(outputs % span, axis.phases());
}

Box WinogradAxis::patches() const {
  int64_t bound = patchesFor(dim.output, *this).max();
  return Box(bound, min(patchesFor(dim.outputSize(), *this), bound));
}

WinogradMatrices WinogradAxis::matrices() const {
  if (!isTransformed())
    return {{{1}}, {{1}}, {{1}}};
  WinogradMatrices own = winogradMatrices({isTrimmed ? tile + 1 : tile, taps});
  own.input.resize(points());
  own.filter.resize(points());
  own.output.resize(tile);
  for (Matrix *matrix : {&own.input, &own.output})
    for (std::vector<double> &row : *matrix)
      row.resize(points());
  return own;
}

static WinogradAxis transformedAxis(const WindowDim &dim, WinogradVariant variant) {
  WinogradAxis whole{dim, variant.tile, variant.window};
  WinogradAxis trimmed{dim, variant.tile - 1, variant.window, /*isTrimmed=*/true};
  if (trimmed.tile == 1 || dim.liveOutput)
    return whole;
  auto multiplications = [](const WinogradAxis &axis) {
    return patchesFor(axis.dim.output, axis).max() * axis.points();
  };
  return multiplications(trimmed) < multiplications(whole) ? trimmed : whole;
}

WinogradAxes::WinogradAxes(const ConvShape &shape, WinogradVariant variant) {
  // A third would make too many points for the cache, and round too much.
  int64_t left = 2;
  for (const WindowDim &dim : llvm::reverse(shape.dims)) {
    bool suits = left > 0 && dim.stride == 1 && dim.window >= variant.window;
    axes.insert(axes.begin(), suits ? transformedAxis(dim, variant) : WinogradAxis{dim});
    left -= suits ? 1 : 0;
  }
}

WinogradAxis WinogradAxes::transformed(int64_t fromEnd) const {
  for (const WinogradAxis &axis : llvm::reverse(axes))
    if (axis.isTransformed() && fromEnd-- == 0)
      return axis;
  return {};
}

} // namespace castnn
