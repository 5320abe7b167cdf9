#include "targets/cpu/generate/conv/DirectConv.h"

#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/conv/LinePrefetch.h"
#include "targets/cpu/generate/gemm/Bf16Microkernel.h"

using namespace mlir;

namespace castnn::cpu {

WindowLoops::WindowLoops(const ConvShape &shape, ArrayRef<int64_t> strides) {
  size_t channels = shape.dims.size();
  order = llvm::to_vector(llvm::seq(channels + 1));

  if (std::abs(strides[channels - 1]) * shape.dims.back().stride < leastUnrolledDistance &&
      !shape.hasBf16Operands)
    std::rotate(order.begin(), order.end() - 2, order.end());
  for (size_t dim : order)
    loops.push_back(dim == channels ? DepthLoop{shape.inputChannels, strides[dim]}
                                    : DepthLoop{shape.dims[dim].window,
                                                shape.dims[dim].dilation * strides[dim]});
}

Indices WindowLoops::filterIndices(const Index &step) const {
  Shape extents(llvm::map_range(loops, [](DepthLoop loop) { return loop.extent; }));
  Indices at(order.size());
  for (auto [dim, index] : llvm::zip_equal(order, delinearize(step, extents)))
    at[dim] = index;
  return at;
}

Indices windowCorner(const ConvShape &shape, Indices position, const Index &group) {
  for (auto [index, dim] : llvm::zip_equal(llvm::drop_begin(position), shape.dims))
    index = index * dim.stride - dim.pad;
  return joined(position, group * shape.inputChannels);
}

Indices DirectRows::positionOf(const Index &line, const Index &row) const {
  auto outerDims = static_cast<int64_t>(schedule.outerDims);
  int64_t firstRow = positions.rank() - static_cast<int64_t>(schedule.rowDims);
  Indices at = k.delinearize(task.batch / shape.groups, positions.slice(0, outerDims));
  at.append(k.delinearize(line, positions.slice(outerDims, firstRow)));
  at.append(k.delinearize(row, positions.slice(firstRow, positions.rank())));
  return at;
}

Indices DirectRows::inInput(const Index &line, const Index &row) const {
  return windowCorner(shape, positionOf(line, row), group());
}

Indices DirectRows::inResult(const Index &line, const Index &row, const Index &column) const {
  return joined(positionOf(line, row), group() * shape.outputChannels + column);
}

SlabPlacement DirectRows::placeSlab() const {
  Span rows = rowsOf(k, schedule.gemm.tiling, task.tiles);
  Indices first = positionOf(task.lines.begin, rows.begin);
  if (schedule.rowDims > 1)
    first.back() = 0;
  SlabPlacement placement{windowCorner(shape, first, group()),
                          Indices(schedule.slab.begin(), schedule.slab.end())};
  for (const WindowDim &dim : shape.dims)
    placement.inputSizes.push_back(k.size(dim.inputSize()));
  if (!shape.varies())
    return placement;

  auto holdOnly = [&](size_t fromEnd, const Index &outputs) {
    const WindowDim &dim = shape.dims.rbegin()[fromEnd];
    Index &size = placement.sizes.rbegin()[fromEnd];
    size = k.max(k.min(outputs * dim.stride + dim.span(0), size), 0);
  };
  int64_t width = shape.dims.back().output;
  if (schedule.rowDims > 1)
    holdOnly(1, (rows.end + (width - 1)) / width - rows.begin / width);
  else
    holdOnly(0, rows.end - rows.begin);
  if (schedule.rowDims == 1 && shape.dims.size() > 1)
    holdOnly(1, task.lines.end - task.lines.begin);
  return placement;
}

Index DirectRows::offsetInSlab(const Index &line, const Index &row, ArrayRef<Index> origin,
                               ArrayRef<int64_t> strides) const {
  return dot(ArrayRef<Index>(inInput(line, row)).drop_front(), strides) -
         dot(origin.drop_front(), strides);
}

static std::optional<PaddedSlab> slabFor(graph::ConvOp op, const DirectSchedule &schedule) {
  if (schedule.slab.empty())
    return std::nullopt;
  return PaddedSlab(op.getInput(), schedule.slab, graph::shapeOf(op.getFilter()).back());
}

DirectConv::DirectConv(graph::ConvOp op, const DirectSchedule &schedule, const InstructionSet &isa,
                       PlanBuilder &plan)
    : op(op), isa(isa), shape(convShapeOf(op)), schedule(schedule), slab(slabFor(op, schedule)),
      window(shape, slab ? ArrayRef(slab->strides())
                         : ArrayRef<int64_t>(stridesOf(op.getInput())).drop_front()),
      filter(plan, op, isa, op.getFilter(),
             {shape.groups, shape.taps() * shape.inputChannels, shape.outputChannels,
              schedule.gemm.panelWidth},
             [&](const Index &group, const Index &step, const Index &column) {
               return joined(group * shape.outputChannels + column, window.filterIndices(step));
             }) {}

void DirectConv::emit(KernelBuilder &k, const GemmTask &task, TileHook beforeTile) {
  const GemmSchedule &gemm = schedule.gemm;
  DirectRows rows(k, shape, schedule, task);
  SlabPlacement placement = slab ? rows.placeSlab() : SlabPlacement();
  Pointer padded = slab ? slab->copy(k, isa.lanes, placement) : Pointer();
  auto row = [&](const Index &line, const Index &number) {
    return slab ? padded + rows.offsetInSlab(line, number, placement.origin, slab->strides())
                : k.at(op.getInput(), rows.inInput(line, number));
  };
  auto finish = [&](const Index &line, const Index &number, const Index &column, Val accumulators,
                    Lanes lanes) {
    storeElements(k, op, rows.inResult(line, number, column + lanes.index()), accumulators, lanes);
  };
  std::unique_ptr<Microkernel> microkernel = floatMicrokernel(gemm.instruction, isa.lanes);
  GemmOperands operands = {.row = row,
                           .depth = window.loops,
                           .finish = finish,
                           .finishIsHeavy = isHeavy(op.getEpilogue()),
                           .microkernel = microkernel.get(),
                           .beforeTile = beforeTile};
  DepthLoop &channels = operands.depth.back();
  channels = {channels.extent / shape.channelsPerStep(), channels.stride * shape.channelsPerStep()};
  filter.supply(k, gemm, rows.group(), operands);
  multiplyBlocks(k, isa, gemm, task, operands);
}

void generateDirectConv(graph::ConvOp op, const DirectSchedule &schedule, const InstructionSet &isa,
                        PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  DirectConv conv(op, schedule, isa, plan);
  KernelBuilder k(plan, op, shape.taps() == 1 ? "pointwise" : "conv");
  const GemmSchedule &gemm = schedule.gemm;
  GemmTask task = beginTask(k, gemm, gemm.shape.sizes().batch, isa);
  // Nothing overlaps the copying of a slab, so a task fetches the slab of the next.
  Index lines = shape.varies() ? task.lines.end - task.lines.begin : gemm.maxLinesPerTask();
  auto fetchNextSlab = [&](const Index &line, const Index &tile) {
    UpcomingLine{op.getInput(), shape.dims.front(), task.batch, line + lines,
                 shape.dims.back().varies()}
        .prefetch(k, tile, gemm.tiling.tiles);
  };
  bool hasWholeLines = !schedule.slab.empty() && shape.dims.size() == 2 && shape.groups == 1 &&
                       schedule.rowDims == 1 && gemm.tileTasks == 1 && gemm.blocks() == 1;
  conv.emit(k, task, hasWholeLines ? TileHook(fetchNextSlab) : nullptr);
  k.launch();
}

} // namespace castnn::cpu
