// Widens and transforms a filter, for the whole layer or for one block of its output channels.
#include "compiler/generate/cpu/NarrowWinograd.h"

#include "compiler/generate/WinogradTransforms.h"
#include "compiler/generate/cpu/Loops.h"

using namespace mlir;

namespace castnn::cpu {

static NarrowMatrices packTaps(graph::ConvOp op, const WinogradSchedule &schedule, int64_t lanes) {
  int64_t window = schedule.variant.window;
  const ContractionSchedule &product = schedule.product;
  return {op.getFilter(),
          {window * window, product.shape.depth, product.shape.columns, product.panelWidth},
          [&](const Index &tap, const Index &channel, const Index &column) {
            return Indices{column, tap / window, tap % window, channel};
          },
          Lanes::full(lanes)};
}

NarrowWinogradFilter::NarrowWinogradFilter(graph::ConvOp op, const WinogradSchedule &schedule,
                                           const InstructionSet &isa, PlanBuilder &plan,
                                           int64_t exchangeOffset)
    : schedule(schedule), transforms(winogradMatrices(schedule.variant)),
      filter(packTaps(op, schedule, isa.lanes)), exchangeOffset(exchangeOffset) {
  const ContractionSchedule &product = schedule.product;
  const PanelLayout &layout = filter.layout();
  // An odd number of cache lines, so that the stores of one transform go to different sets.
  int64_t columns =
      schedule.sharesWeights() ? layout.panels() * layout.width : product.blockWidth();
  pitch = (ceilDiv(columns * layout.depth, cacheLineFloats) | 1) * cacheLineFloats;
  if (!schedule.sharesWeights())
    return;
  KernelBuilder k(plan, op, "winograd_filter");
  NarrowMatrices::Bound taps = filter.in(k);
  Pointer panels = inExchange(k);
  auto cycles = static_cast<double>(2 * product.shape.batch * layout.width / isa.lanes);
  forEachItem(k, "row", layout.panels() * layout.depth, cycles, [&](const Index &row) {
    transformRow(k, taps, panels, row / layout.depth, row % layout.depth);
  });
  k.launch();
}

Pointer NarrowWinogradFilter::inExchange(KernelBuilder &k) const {
  return k.exchange("filter", k.f32(), exchangeOffset, schedule.product.shape.batch * pitch);
}

Pointer NarrowWinogradFilter::panelsFor(KernelBuilder &k, const Index &block) const {
  if (schedule.sharesWeights())
    return inExchange(k);
  const ContractionSchedule &product = schedule.product;
  const PanelLayout &layout = filter.layout();
  Pointer panels = k.scratch("filter", k.f32(), product.shape.batch * pitch) +
                   block * -(product.blockWidth() * layout.depth);
  NarrowMatrices::Bound taps = filter.in(k);
  int64_t perBlock = product.blockWidth() / layout.width;
  k.loop({"panel", block * perBlock, k.min((block + 1) * perBlock, layout.panels())},
         [&](const Index &panel) {
           k.loop({"channel", 0, layout.depth},
                  [&](const Index &channel) { transformRow(k, taps, panels, panel, channel); });
         });
  return panels;
}

void NarrowWinogradFilter::transformRow(KernelBuilder &k, const NarrowMatrices::Bound &taps,
                                        const Pointer &panels, const Index &panel,
                                        const Index &channel) const {
  const PanelLayout &layout = filter.layout();
  Lanes lanes = filter.lanes();
  int64_t side = schedule.variant.points();
  k.loop({"vector", 0, layout.width / lanes.width}, [&](const Index &vector) {
    Index column = vector * lanes.width;
    Pointer first = panels + ((panel * layout.depth + channel) * layout.width + column);
    transformTaps(
        transforms,
        [&](int64_t y, int64_t x) {
          return taps.load(y * schedule.variant.window + x, channel, panel * layout.width + column);
        },
        [&](int64_t y, const Vals &values) {
          for (int64_t x = 0; x < side; ++x)
            (first + (y * side + x) * pitch).storeVector(values[x], lanes);
        });
  });
}

} // namespace castnn::cpu
