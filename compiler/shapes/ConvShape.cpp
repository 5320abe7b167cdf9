#include "compiler/shapes/ConvShape.h"

#include "compiler/support/Counts.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace castnn {

Shape ConvShape::outputSizes() const {
  return Shape(llvm::map_range(dims, [](const WindowDim &dim) { return dim.output; }));
}

Shape ConvShape::windowSizes() const {
  return Shape(llvm::map_range(dims, [](const WindowDim &dim) { return dim.window; }));
}

Box ConvShape::positions() const {
  Box box(batch, liveBatch.value_or(batch));
  for (const WindowDim &dim : dims)
    box = box + Box(dim.output, dim.outputSize());
  return box;
}

bool ConvShape::varies() const {
  return liveBatch || llvm::any_of(dims, std::mem_fn(&WindowDim::varies));
}

ConvShape ConvShape::typical() const {
  auto settle = [](int64_t &bound, std::optional<SizeExpr> &live) {
    if (live)
      bound = std::max<int64_t>(std::exchange(live, std::nullopt)->typical(), 1);
  };
  ConvShape shape = *this;
  settle(shape.batch, shape.liveBatch);
  for (WindowDim &dim : shape.dims) {
    settle(dim.input, dim.liveInput);
    settle(dim.output, dim.liveOutput);
  }
  return shape;
}

bool ConvShape::readsPadding() const {
  return llvm::any_of(dims, [](const WindowDim &dim) { return dim.readsPadding(); });
}

std::optional<std::string> whyNoSchedule(const ConvShape &shape) {
  int64_t least = std::min({shape.batch, shape.groups, shape.inputChannels, shape.outputChannels});
  double filter = real(shape.groups) * real(shape.inputChannels) * real(shape.outputChannels);
  double maps = real(shape.batch) * real(shape.groups) *
                real(std::max(shape.inputChannels, shape.outputChannels));
  for (const WindowDim &dim : shape.dims) {
    least = std::min({least, dim.input, dim.output, dim.window, dim.stride, dim.dilation});
    filter *= real(dim.window);
    maps *= std::max(real(dim.input), real(dim.output) * real(dim.stride) +
                                          real(dim.window) * real(dim.dilation) +
                                          std::abs(real(dim.pad)));
  }
  if (shape.dims.empty() || least < 1)
    return "a size is zero or negative";
  constexpr double mostElements = 0x1p40;
  if (std::max(filter, maps) > mostElements)
    return "a tensor, with its padding, has more than 2^40 elements";
  return std::nullopt;
}

std::optional<std::string> whyPlainOnly(const ConvShape &shape) {
  if (!shape.isFloat32)
    return "the operands are not float32";
  return whyNoSchedule(shape);
}

std::string_view whyWinogradIsInexact(const ConvShape &shape) {
  if (shape.mustBeExact)
    return "its rounding would reach a comparison, a rounding, a divisor, a root or a logarithm";
  for (const WindowDim &dim : shape.dims)
    if (dim.pad >= dim.span(1) || (dim.output - 1) * dim.stride - dim.pad >= dim.input)
      return "a window holds only padding";
  return "";
}

} // namespace castnn
