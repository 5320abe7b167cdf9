#include "targets/cpu/generate/conv/WinogradTaps.h"

#include "compiler/generate/WinogradTransforms.h"
#include "compiler/select/Shapes.h"

using namespace mlir;

namespace castnn::cpu {

/// A cache line wide if that adds no zeros, so that all shapes, variants and targets share it.
static PanelLayout layoutOf(const ConvShape &shape, int64_t lanes) {
  bool fillsLines = roundUp(shape.outputChannels, lanes) % cacheLineFloats == 0;
  return {1, shape.inputChannels * shape.taps(), shape.outputChannels,
          fillsLines ? cacheLineFloats : lanes};
}

WinogradTaps::WinogradTaps(PlanBuilder &plan, graph::ConvOp op, const WinogradSchedule &schedule,
                           const InstructionSet &isa)
    : op(op), schedule(schedule), lanes(Lanes::full(isa.lanes)),
      window(convShapeOf(op).windowSizes()), layout(layoutOf(convShapeOf(op), isa.lanes)) {
  auto source = [&](const Index &, const Index &row, const Index &column) {
    return indicesOf(row, column);
  };
  if (compressedAttrOf(op.getFilter()))
    compressed.emplace(op.getFilter(), layout, source, lanes);
  else
    packed.emplace(plan, op, isa, op.getFilter(), layout, source);
}

/// A compressed filter's channels are neighbours, since blocks of them may share a scale.
Indices WinogradTaps::indicesOf(const Index &row, const Index &column) const {
  int64_t taps = product(window);
  if (int64_t channels = layout.depth / taps; compressedAttrOf(op->getOperand(1)))
    return joined(joined(column, delinearize(row / channels, window)), row % channels);
  return joined(joined(column, delinearize(row % taps, window)), row / taps);
}

Indices WinogradTaps::tapOf(const Index &piece, int64_t number) const {
  const WinogradAxes &axes = schedule.axes;
  Indices tap = delinearize(number, axes.sizes(&WinogradAxis::taps));
  Indices pieces = delinearize(piece, axes.sizes(&WinogradAxis::pieces));
  for (auto [index, own, axis] : llvm::zip_equal(tap, pieces, axes.all()))
    index += own * axis.taps;
  return tap;
}

HostTensor WinogradTaps::transformed() const {
  const WinogradAxes &axes = schedule.axes;
  const GemmSchedule &gemm = schedule.gemm;
  int64_t channels = schedule.channels();
  HostTensor taps =
      packPanels(op.getFilter(), {product(window), channels, layout.columns, gemm.panelWidth},
                 [&](const Index &tap, const Index &channel, const Index &column) {
                   return joined(joined(column, delinearize(tap, window)), channel);
                 });
  HostTensor result = HostTensor::zeros(taps.type().clone({transformedSize()}));
  Matrix down = axes.down().matrices().filter;
  Matrix across = axes.across().matrices().filter;
  int64_t rows = axes.down().taps, columns = axes.across().taps;
  int64_t panels = ceilDiv(layout.columns, gemm.panelWidth);
  int64_t panelSize = channels * gemm.panelWidth;
  std::vector<double> sums(panels * panelSize);
  for (int64_t piece = 0; piece < axes.pieces(); ++piece)
    for (int64_t point = 0; point < gemm.shape.batch; ++point) {
      llvm::fill(sums, 0);
      for (int64_t number = 0; number < rows * columns; ++number) {
        Indices tap = tapOf(piece, number);
        double factor = down[point / std::ssize(across)][number / columns] *
                        across[point % std::ssize(across)][number % columns];
        if (factor == 0 || !isInside(tap, window))
          continue;
        const float *from = &taps.values<float>()[linearize(tap, window).constant() * sums.size()];
        for (size_t element = 0; element < sums.size(); ++element)
          sums[element] += factor * from[element];
      }
      for (int64_t panel = 0; panel < panels; ++panel)
        std::copy_n(&sums[panel * panelSize], panelSize,
                    &result.mutableValues<float>()[point * pointPitch() +
                                                   (panel * axes.pieces() + piece) * panelSize]);
    }
  return result;
}

WinogradTaps::Bound::Bound(KernelBuilder &k, const WinogradTaps &owner) : k(k), owner(owner) {
  if (owner.compressed)
    codes = owner.compressed->in(k);
  else if (owner.packed)
    floats = owner.packed->in(k);
}

Index WinogradTaps::Bound::rowOf(ArrayRef<Index> tap, const Index &channel) const {
  int64_t taps = product(owner.window);
  Index number = linearize(tap, owner.window);
  return codes ? number * (owner.layout.depth / taps) + channel : channel * taps + number;
}

Pointer WinogradTaps::Bound::addressOf(const Index &row, const Index &column) const {
  if (codes)
    return codes->codeAt(0, row, column);
  const PanelLayout &panels = owner.layout;
  return floats +
         ((column / panels.width * panels.depth + row) * panels.width + column % panels.width);
}

Val WinogradTaps::Bound::load(ArrayRef<Index> tap, const Index &channel,
                              const Index &column) const {
  Index row = rowOf(tap, channel);
  return codes ? codes->load(0, row, column) : addressOf(row, column).loadVector(owner.lanes);
}

Val WinogradTaps::Bound::loadInPiece(const Index &piece, int64_t number, const Index &channel,
                                     const Index &column) const {
  Indices tap = owner.tapOf(piece, number);
  Val exists = k.boolean(true);
  for (auto [index, size] : llvm::zip_equal(tap, owner.window))
    exists = exists & k.less(index, size);
  return k.branch(
      exists, [&] { return Vals{broadcast(load(tap, channel, column), owner.lanes.width)}; },
      [&] { return Vals{k.floating(0, VectorType::get(owner.lanes.width, k.f32()))}; })[0];
}

void WinogradTaps::Bound::prefetch(const Index &piece, const Index &channel,
                                   const Index &firstColumn) const {
  int64_t taps = product(owner.schedule.axes.sizes(&WinogradAxis::taps));
  int64_t width = owner.layout.width;
  k.loop({"panel", 0, owner.schedule.gemm.blockWidth(), width}, [&](const Index &column) {
    for (int64_t number = 0; number < taps; number += cacheLineFloats / width)
      addressOf(rowOf(owner.tapOf(piece, number), channel), firstColumn + column).prefetch();
  });
}

Vals WinogradTaps::Bound::rowFactors(const Index &row) const {
  WinogradAxis down = owner.schedule.axes.down();
  SmallVector<double> entries;
  for (const std::vector<double> &factors : down.matrices().filter)
    llvm::append_range(entries, factors);
  Pointer table =
      k.weights(HostTensor::ofFloats(RankedTensorType::get(std::ssize(entries), k.f32()), entries),
                "factors");
  return llvm::map_to_vector<4>(llvm::seq(down.taps), [&](int64_t y) {
    return broadcast((table + (row * down.taps + y)).load(), owner.lanes.width).named("factor");
  });
}

void WinogradTaps::Bound::transform(const Block &block, const Pointer &to, int64_t depth,
                                    int64_t pointPitch) const {
  WinogradAxis across = owner.schedule.axes.across();
  WinogradAxis down = block.row ? WinogradAxis() : owner.schedule.axes.down();
  GridMatrices matrices{down.matrices(), across.matrices()};
  Vals factors = block.row ? rowFactors(*block.row) : Vals();
  Lanes whole = owner.lanes;
  int64_t width = owner.schedule.gemm.panelWidth;
  int64_t perPanel = width / whole.width;
  auto transformVector = [&](const Index &panel, const Index &channel, const Index &column) {
    Pointer first =
        (to + ((panel * depth + channel - block.channels.begin) * width + column)).pinned("points");
    auto tapAt = [&](int64_t y, int64_t x) {
      return loadInPiece(block.piece, y * across.taps + x, channel, panel * width + column);
    };
    auto source = [&](int64_t y, int64_t x) {
      if (!block.row)
        return tapAt(y, x);
      Val sum = factors[0] * tapAt(0, x);
      for (int64_t later = 1; later < std::ssize(factors); ++later)
        sum = fma(factors[later], tapAt(later, x), sum);
      return sum;
    };
    transformTaps(matrices, source, [&](int64_t y, const Vals &values) {
      for (int64_t x = 0; x < across.points(); ++x)
        (first + (y * across.points() + x) * pointPitch).storeVector(values[x], whole);
    });
  };
  k.loop({"panel", block.panels.begin, block.panels.end}, [&](const Index &panel) {
    Index vectors = k.min(ceilDiv(owner.layout.columns, whole.width) - panel * perPanel, perPanel);
    k.loop({"channel", block.channels.begin, block.channels.end}, [&](const Index &channel) {
      auto transformAt = [&](const Index &vector) {
        transformVector(panel, channel, vector * whole.width);
      };
      // A single row of points is too little work for a loop.
      if (down.points() == 1 && vectors == perPanel)
        llvm::for_each(llvm::seq(perPanel), transformAt);
      else
        k.loop({"vector", 0, vectors}, transformAt);
    });
  });
}

void WinogradTaps::Bound::transformPanel(const Index &panel, const Pointer &to) const {
  const WinogradSchedule &own = owner.schedule;
  k.loop({"piece", 0, own.axes.pieces()}, [&](const Index &piece) {
    transform({piece, {0, own.channels()}, {panel, panel + 1}},
              to + piece * (own.channels() * own.gemm.panelWidth), own.gemm.shape.depth,
              owner.pointPitch());
  });
}

} // namespace castnn::cpu
