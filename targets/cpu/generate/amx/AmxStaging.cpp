#include "targets/cpu/generate/amx/AmxStaging.h"

using namespace mlir;

namespace castnn::cpu {

constexpr int64_t lanesPerVector = registerRowBytes / floatBytes;

AmxStaging::AmxStaging(KernelBuilder &k, Operation *op, const AmxGemm &gemm, int64_t blockTiles)
    : k(k), input(op->getOperand(0)), gemm(gemm), zeroPoint(graph::zeroPointOf(op)),
      planeSize(gemm.planeSize(blockTiles)),
      staged(k.scratch("staged", zeroPoint ? Type(k.ir().getI8Type()) : k.ir().getBF16Type(),
                       gemm.planes * planeSize)) {}

static VectorType groupsOf(const AmxGemm &gemm, Type element) {
  return VectorType::get({lanesPerVector, floatBytes / gemm.elementBytes}, element);
}

void AmxStaging::pad(const Pointer &to, const Index &count) const {
  VectorType bits = groupsOf(gemm, k.ir().getIntegerType(8 * gemm.elementBytes));
  int64_t zero = zeroPoint ? zeroPoint.getAPSInt().getExtValue() : 0;
  k.loop({"vector", 0, count, bits.getNumElements()},
         [&](const Index &at) { (to + at).storeGroups(k.integer(zero, bits)); });
}

void AmxStaging::copyChannels(const Pointer &to, const Pointer &from) const {
  constexpr int64_t mostScalars = 4;
  Type element = staged.elementType();
  int64_t stride = stridesOf(input).back();
  if (gemm.channels <= mostScalars) {
    for (int64_t channel = 0; channel < gemm.channels; ++channel)
      (to + channel).store(convert((from + channel * stride).load(), element));
    return;
  }
  VectorType groups = groupsOf(gemm, element);
  int64_t width = groups.getNumElements();
  int64_t copied = stride == 1 && from.elementType() == element ? gemm.channels / width * width : 0;
  k.loop({"vector", 0, copied, width},
         [&](const Index &at) { (to + at).storeGroups((from + at).loadGroups(groups)); });
  forEachVector(k, "channel", gemm.channels - copied, lanesPerVector,
                [&](const Index &channel, Lanes lanes) {
                  Val stored = (from + (channel + copied + lanes.index()) * stride).load(lanes);
                  (to + (channel + copied))
                      .storeVector(convert(broadcast(stored, lanes.width), element), lanes);
                });
}

void AmxStaging::stageRows(const Span &rows, function_ref<Pointer(const Index &)> source) const {
  k.loop({"row", rows.begin, rows.end}, [&](const Index &number) {
    Pointer to = row(number - rows.begin);
    copyChannels(to, source(number));
    pad(to + gemm.channels, gemm.paddedChannels - gemm.channels);
  });
}

/// `line` is where pixel 0 of the padded line would be, and `start` the input's indices there.
void AmxStaging::stageLine(const ConvShape &shape, const Pointer &line, const Span &pixels,
                           Indices start, Val isInside) const {
  const WindowDim &along = shape.dims.back();
  int64_t unit = gemm.paddedChannels;
  auto padPixels = [&](const Index &begin, const Index &end) {
    pad(line + begin * unit, (end - begin) * unit);
  };
  auto copyInside = [&] {
    Index begin = k.min(k.max(along.pad, pixels.begin), pixels.end);
    Index end = k.max(k.min(k.size(along.inputSize()) + along.pad, pixels.end), begin);
    bool hasGaps = unit > gemm.channels;
    padPixels(pixels.begin, hasGaps ? pixels.end : begin);
    k.loop({"x", begin, end}, [&](const Index &x) {
      start[shape.dims.size()] = x - along.pad;
      copyChannels(line + x * unit, k.at(input, start));
    });
    if (!hasGaps)
      padPixels(end, pixels.end);
  };
  k.when(isInside, copyInside, [&] { padPixels(pixels.begin, pixels.end); });
}

static Shape planeCounts(const AmxGemm &gemm) {
  return Shape(llvm::map_range(gemm.axes, [](const SlabAxis &axis) { return axis.planes; }));
}

void AmxStaging::stageWindows(const Span &rows, const ConvShape &shape, const Index &group) const {
  Index pitch = k.size(gemm.pitch);
  Index end = rows.end + k.size(gemm.halo);
  auto lineOf = [&](const Index &row) {
    Index bound = k.bind(k.value(row), 0, gemm.rows.max() + gemm.halo.max() - 1);
    return k.min(k.split(bound, gemm.pitch).first, gemm.lines.count().max() - 1);
  };
  Span lines = {lineOf(rows.begin), lineOf(end - 1) + 1};
  Shape planes = planeCounts(gemm);
  int64_t stride = shape.dims.back().stride;
  auto stagePlane = [&](const Indices &plane, const Vals &) {
    // In order, since padding may run over into what follows.
    k.loop({"line", lines.begin, lines.end}, [&](const Index &line) {
      Indices start = k.delinearize(line, gemm.lines);
      Val isInside = k.boolean(true);
      for (auto [index, phase, axis, dim] :
           llvm::zip(llvm::drop_begin(start), plane, gemm.axes, shape.dims)) {
        index = index * dim.stride + phase * axis.planeStep() - dim.pad;
        isInside = isInside & k.inRange(index, k.size(dim.inputSize()));
      }
      Index first = k.multiply(line, pitch);
      Span pixels = {k.max(rows.begin - first, 0) * stride, k.min(end - first, pitch) * stride};
      stageLine(shape, row(first - rows.begin) + linearize(plane, planes) * planeSize, pixels,
                joined(start, {0, group * gemm.channels}), isInside);
    });
    return Vals();
  };
  k.loopNest("plane", Indices(planes.begin(), planes.end()), {}, stagePlane);
}

Index AmxStaging::runOffset(const ConvShape &shape, ArrayRef<Index> taps) const {
  Index offset = taps.back() * (shape.dims.back().dilation * gemm.paddedChannels);
  Indices plane;
  for (auto [tap, axis] : llvm::zip(taps, gemm.axes)) {
    Index distance = tap * axis.dilation;
    plane.push_back(axis.sharesLines ? distance % axis.stride : tap);
    if (axis.sharesLines)
      offset += k.multiply(distance / axis.stride, k.size(gemm.pitch)) * gemm.rowStride;
  }
  return offset + linearize(plane, planeCounts(gemm)) * planeSize;
}

} // namespace castnn::cpu
