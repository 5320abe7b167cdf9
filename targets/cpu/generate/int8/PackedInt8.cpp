#include "targets/cpu/generate/int8/PackedInt8.h"

#include "compiler/rewrite/Graph.h"

using namespace mlir;

namespace castnn::cpu {

PackedInt8::PackedInt8(PlanBuilder &plan, Operation *op, const Int8Microkernel &microkernel,
                       Value tensor, const PanelLayout &layout, Runs runs, MatrixSource source,
                       const std::optional<Box> &live)
    : layout(layout), group(microkernel.group()), stagedZero(microkernel.stagedZero()),
      runLength(runs.length), stepsFirst(runs.stepsFirst), paddedRun(roundUp(runLength, group)),
      paddedDepth(layout.depth / runLength * paddedRun) {
  Box needed = live.value_or(Box(layout.sizes()));
  if (isConstantTensor(tensor) && needed.size(-2) == layout.depth) {
    packConstant(tensor, source);
    return;
  }
  KernelBuilder k(plan, op, "pack");
  startsByKernel = plan.opWorkspace().reserve("starts", k.ir().getI32Type(), allColumns());
  packedByKernel =
      plan.opWorkspace().reserve("packed", k.ir().getI8Type(), allColumns() * paddedDepth);
  launchPacking(k, tensor, source, needed);
}

PackedInt8 PackedInt8::ofFilter(PlanBuilder &plan, graph::ConvOp op,
                                const Int8Microkernel &microkernel, int64_t panelWidth, Runs runs) {
  ArrayRef<int64_t> filter = graph::shapeOf(op.getFilter());
  auto groups = static_cast<int64_t>(op.getGroups());
  PanelLayout layout{groups, product(filter.drop_front()), filter.front() / groups, panelWidth};
  auto source = [&](const Index &group, const Index &row, const Index &column) {
    return joined(group * layout.columns + column, delinearize(row, filter.drop_front()));
  };
  return {plan, op, microkernel, op.getFilter(), layout, runs, source};
}

Index PackedInt8::placeInPanel(const Index &run, const Index &element, const Index &column) const {
  Index step = stepsFirst ? element / group * (layout.depth / runLength) + run
                          : run * (paddedRun / group) + element / group;
  return (step * layout.width + column) * group + element % group;
}

void PackedInt8::packConstant(Value tensor, MatrixSource source) {
  auto [elements, offsets] = ConstantMatrices(tensor, layout, source);
  MLIRContext *context = tensor.getContext();
  packed = HostTensor::zeros(graph::typeOf(tensor).clone({allColumns() * paddedDepth}));
  packedStarts =
      HostTensor::zeros(RankedTensorType::get({allColumns()}, IntegerType::get(context, 32)));
  std::vector<int64_t> places;
  for (int64_t row = 0; row < layout.depth; ++row)
    places.push_back(placeInPanel(row / runLength, row % runLength, 0).constant());

  const int8_t *values = elements.values<int8_t>().data();
  for (auto [matrix, matrixOffset] : llvm::enumerate(offsets.batches)) {
    for (auto [column, columnOffset] : llvm::enumerate(offsets.columns)) {
      int64_t number = static_cast<int64_t>(matrix * layout.paddedColumns() + column);
      int64_t inPanel = number % layout.width;
      int8_t *to = &packed.mutableValues<int8_t>()[(number - inPanel) * paddedDepth];
      int64_t sum = 0;
      for (auto [place, rowOffset] : llvm::zip_equal(places, offsets.rows))
        sum += to[place + inPanel * group] = values[matrixOffset + rowOffset + columnOffset];
      packedStarts.mutableValues<int32_t>()[number] = static_cast<int32_t>(sum * -stagedZero);
    }
  }
}

void PackedInt8::launchPacking(KernelBuilder &k, Value tensor, MatrixSource source,
                               const Box &live) const {
  Pointer allPanels = panels(k, 0);
  Pointer allStarts = starts(k, 0);
  Val zero = k.integer(0, k.ir().getI8Type());
  SizeExpr liveLength = live.size(-2) == layout.depth ? runLength : live.size(-2);
  auto packColumn = [&](const Index &item, const Index &inPanel) {
    Index column = item % layout.panels() * layout.width + inPanel;
    Pointer panel = allPanels + item * (layout.width * paddedDepth);
    auto packRun = [&](const Index &run, const Vals &before) {
      // Zeros fill the last step, and so cancel any junk in the left operand.
      auto clear = [&](const Index &element) {
        (panel + placeInPanel(run, element, inPanel)).store(zero);
      };
      Index length = k.size(liveLength);
      if (liveLength == runLength)
        llvm::for_each(llvm::seq(runLength, paddedRun), clear);
      else
        k.loop({"k", length, k.size(ceilDiv(liveLength, group) * group)}, clear);
      return k.loop({"k", 0, length}, before, [&](const Index &element, const Vals &sum) {
        // The columns that fill up the last panel repeat the last true one.
        Index row = run * runLength + element;
        Val weight =
            k.at(tensor, source(item / layout.panels(), row, k.min(column, layout.columns - 1)))
                .load();
        (panel + placeInPanel(run, element, inPanel)).store(weight);
        return Vals{sum[0] + convert(weight, sum[0].type())};
      });
    };
    Val sum = k.loop({"run", 0, layout.depth / runLength}, {k.integer(0, k.ir().getI32Type())},
                     packRun)[0];
    if (allStarts)
      (allStarts + (item * layout.width + inPanel)).store(sum * -stagedZero);
  };
  Box matrices = live.dropBack(2);
  SizeExpr livePanels = ceilDiv(live.size(-1), layout.width);
  auto packPanel = [&](const Index &liveItem) {
    Index item = liveItem;
    if (!matrices.isPrefix() || livePanels != layout.panels()) {
      auto [number, panel] = k.split(liveItem, livePanels);
      item = linearize(k.delinearize(number, matrices), matrices.shape()) * layout.panels() + panel;
    }
    k.loop({"column", 0, layout.width}, [&](const Index &inPanel) { packColumn(item, inPanel); });
  };
  forEachItem(k, "panel", matrices.count() * livePanels, real(layout.width * layout.depth),
              packPanel, live.size(-2));
  k.launch();
}

Pointer PackedInt8::panels(KernelBuilder &k, const Index &matrix) const {
  Pointer all = packed ? k.weights(packed) : k.opBuffer(packedByKernel);
  return all + matrix * (layout.paddedColumns() * paddedDepth);
}

Pointer PackedInt8::starts(KernelBuilder &k, const Index &matrix) const {
  if (stagedZero == 0)
    return {};
  Pointer all = packed ? k.weights(packedStarts, "starts") : k.opBuffer(startsByKernel);
  return all + matrix * layout.paddedColumns();
}

ConstantMatrices columnsOfFilter(Value filter) {
  ArrayRef<int64_t> sizes = graph::shapeOf(filter);
  return {filter,
          {1, product(sizes.drop_front()), sizes.front(), 1},
          [&](const Index &, const Index &row, const Index &column) {
            return joined(column, delinearize(row, sizes.drop_front()));
          }};
}

} // namespace castnn::cpu
