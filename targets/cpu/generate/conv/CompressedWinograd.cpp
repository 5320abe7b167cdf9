// Widens a filter and transforms it, one row of the points at a time.
#include "targets/cpu/generate/conv/CompressedWinograd.h"

#include "compiler/generate/WinogradTransforms.h"

using namespace mlir;

namespace castnn::cpu {

static CompressedMatrices packTaps(graph::ConvOp op, const WinogradSchedule &schedule,
                                   int64_t lanes) {
  int64_t window = schedule.variant.window;
  const GemmSchedule &gemm = schedule.gemm;
  return {op.getFilter(),
          {window * window, gemm.shape.depth, gemm.shape.columns, gemm.panelWidth},
          [&](const Index &tap, const Index &channel, const Index &column) {
            return Indices{column, tap / window, tap % window, channel};
          },
          Lanes::full(lanes)};
}

static HostTensor toTensor(const Matrix &matrix, Type element) {
  SmallVector<double> entries;
  for (const std::vector<double> &row : matrix)
    llvm::append_range(entries, row);
  return HostTensor::ofFloats(RankedTensorType::get(std::ssize(entries), element), entries);
}

CompressedWinogradFilter::CompressedWinogradFilter(KernelBuilder &k, graph::ConvOp op,
                                                   const WinogradSchedule &schedule, int64_t lanes)
    : k(k), schedule(schedule), transforms(winogradMatrices(schedule.variant)),
      filter(packTaps(op, schedule, lanes)), taps(filter.in(k)),
      factors(k.weights(toTensor(transforms.filter, k.f32()), "factors")) {
  const PanelLayout &layout = filter.layout();
  int64_t side = schedule.variant.points();
  bool isWhole = schedule.filter == WinogradFilter::OncePerThread;

  int64_t columns = isWhole ? layout.paddedColumns() : schedule.gemm.blockWidth();
  pitch = oddCacheLines(columns * layout.depth);
  scratch = k.scratch("filter", k.f32(), (isWhole ? side : 1) * side * pitch);
  if (isWhole)
    k.when(~k.follows(), [&] {
      k.loop({"row", 0, side}, [&](const Index &row) {
        transformRow(row, {0, layout.panels()}, scratch + row * (side * pitch));
      });
    });
}

Pointer CompressedWinogradFilter::panelsAt(const Index &point, const Index &block) {
  if (schedule.filter == WinogradFilter::OncePerThread)
    return scratch + point * pitch;
  const PanelLayout &layout = filter.layout();
  int64_t side = schedule.variant.points();
  int64_t perBlock = schedule.gemm.blockWidth() / layout.width;
  Pointer first = scratch + block * -(perBlock * layout.depth * layout.width);
  k.when(k.less(point % side, 1), [&] {
    transformRow(point / side, {block * perBlock, k.min((block + 1) * perBlock, layout.panels())},
                 first);
  });
  return first + point % side * pitch;
}

Vals CompressedWinogradFilter::tapsAt(const Index &channel, const Index &column) const {
  return llvm::map_to_vector<4>(llvm::seq(filter.layout().batch),
                                [&](int64_t tap) { return taps.load(tap, channel, column); });
}

void CompressedWinogradFilter::transformRow(const Index &row, const Span &panels,
                                            const Pointer &to) {
  const PanelLayout &layout = filter.layout();
  Lanes lanes = filter.lanes();
  int64_t window = schedule.variant.window;
  Vals down;
  for (int64_t y = 0; y < window; ++y)
    down.push_back(broadcast((factors + (row * window + y)).load(), lanes.width).named("factor"));

  auto transformVector = [&](const Index &panel, const Index &channel, const Index &column) {
    Vals line(window);
    for (int64_t x = 0; x < window; ++x)
      for (int64_t y = 0; y < window; ++y) {
        Val weights = taps.load(y * window + x, channel, panel * layout.width + column);
        line[x] = y == 0 ? down[y] * weights : fma(down[y], weights, line[x]);
      }
    Pointer point = to + ((panel * layout.depth + channel) * layout.width + column);
    for (Val weights : transformLineOfTaps(transforms, line)) {
      point.storeVector(weights, lanes);
      point = point + pitch;
    }
  };
  k.loop({"panel", panels.begin, panels.end}, [&](const Index &panel) {
    k.loop({"channel", 0, layout.depth}, [&](const Index &channel) {
      k.loop({"vector", 0, layout.width / lanes.width},
             [&](const Index &vector) { transformVector(panel, channel, vector * lanes.width); });
    });
  });
}

} // namespace castnn::cpu
