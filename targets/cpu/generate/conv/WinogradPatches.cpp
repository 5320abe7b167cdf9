#include "targets/cpu/generate/conv/WinogradPatches.h"

using namespace mlir;

namespace castnn::cpu {

Pointer emitZeros(KernelBuilder &k, int64_t size, int64_t lanes) {
  Pointer zeros = k.scratch("zeros", k.f32(), roundUp(size, lanes));
  k.loop({"zero", 0, size, lanes}, [&](const Index &first) {
    (zeros + first).storeVector(k.floating(0, k.f32()), Lanes::full(lanes));
  });
  return zeros;
}

WinogradPatches::WinogradPatches(KernelBuilder &k, graph::ConvOp op,
                                 const WinogradSchedule &schedule, int64_t lanes)
    : k(k), op(op), schedule(schedule),
      channelStride(schedule.channels() == 1 ? 1 : stridesOf(op.getInput()).back()),
      zeros(emitZeros(k, schedule.channels(), lanes)) {}

Indices WinogradPatches::cornerOf(const Index &patch) const {
  Indices at = k.delinearize(patch, schedule.patches);
  for (auto [index, axis] : llvm::zip_equal(llvm::drop_begin(at), schedule.axes.all()))
    index = index / axis.phases() * (axis.tile * axis.phases()) + index % axis.phases();
  return at;
}

Indices WinogradPatches::inputAt(const Indices &corner, ArrayRef<Index> lines) const {
  Indices at = corner;
  for (auto [index, line, axis] : llvm::zip_equal(llvm::drop_begin(at), lines, schedule.axes.all()))
    index = index * axis.dim.stride + line * axis.dim.dilation - axis.dim.pad;
  return at;
}

Indices WinogradPatches::outputAt(const Indices &corner, ArrayRef<Index> lines) const {
  Indices at = corner;
  for (auto [index, line, axis] : llvm::zip_equal(llvm::drop_begin(at), lines, schedule.axes.all()))
    index += line * axis.phases();
  return at;
}

Val WinogradPatches::hasOutput(const Indices &position) const {
  Val exists = k.boolean(true);
  for (auto [index, axis] : llvm::zip_equal(llvm::drop_begin(position), schedule.axes.all()))
    if (axis.isTransformed())
      exists = exists & k.less(index, k.size(axis.dim.outputSize()));
  return exists;
}

WinogradPatches::Pixel WinogradPatches::pixelAt(const Indices &position) const {
  Val isInside = k.boolean(true);
  for (auto [index, axis] : llvm::zip_equal(llvm::drop_begin(position), schedule.axes.all()))
    isInside = isInside & k.inRange(index, k.size(axis.dim.inputSize()));
  Pointer channels = k.at(op.getInput(), joined(position, Index(0)));
  return {isInside, channelStride == 1 ? select(isInside, channels, zeros) : channels};
}

Val WinogradPatches::loadVector(const Pixel &pixel, const Index &channel, Lanes lanes) const {
  if (channelStride == 1)
    return (pixel.channels + channel).loadVector(lanes);
  auto padding = [&] { return Vals{zeros.loadVector(Lanes::full(lanes.width))}; };
  auto gather = [&] {
    Val values = (pixel.channels + (channel + lanes.index()) * channelStride).load(lanes);
    return Vals{fillUnused(broadcast(values, lanes.width), lanes, padding()[0])};
  };
  return k.branch(pixel.isInside, gather, padding)[0];
}

Val WinogradPatches::load(const Pixel &pixel, const Index &channel) const {
  auto read = [&] { return Vals{(pixel.channels + channel * channelStride).load()}; };
  if (channelStride == 1)
    return read()[0];
  return k.branch(pixel.isInside, read, [&] { return Vals{zeros.load()}; })[0];
}

} // namespace castnn::cpu
