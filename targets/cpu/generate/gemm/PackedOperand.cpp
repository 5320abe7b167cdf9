#include "targets/cpu/generate/gemm/PackedOperand.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/PackOnce.h"
#include "compiler/memory/Placement.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/LaneShuffles.h"
#include "targets/cpu/generate/Loops.h"

using namespace mlir;

namespace castnn::cpu {

ConstantMatrices::ConstantMatrices(Value tensor, const PanelLayout &layout, MatrixSource source) {
  Indices variables = domainIndices(layout.sizes());
  ElementAddress address = addressOf(tensor, source(variables[0], variables[1], variables[2]));
  elements = constantData(address.constant);
  offsets = {address.offset, layout.sizes()};
}

DistinctMatrices::DistinctMatrices(Value operand)
    : batches(graph::shapeOf(operand).drop_back(2)), depth(graph::shapeOf(operand).end()[-2]),
      columns(graph::shapeOf(operand).back()) {
  for (auto [size, stride] : llvm::zip(batches, stridesOf(operand)))
    size = stride == 0 ? 1 : size;
}

Indices DistinctMatrices::operator()(const Index &number, const Index &row,
                                     const Index &column) const {
  return joined(delinearize(number, batches), {row, column});
}

Box DistinctMatrices::liveIn(graph::MatMulOp matmul) const {
  Box result = graph::boxOf(matmul);
  Box live;
  for (int64_t dim = 0; dim < std::ssize(batches); ++dim)
    live = live + (batches[dim] == 1 ? Box(batches[dim]) : result.slice(dim, dim + 1));
  return live + graph::limitsOf(matmul) + result.takeBack(1);
}

Index DistinctMatrices::numberAt(ArrayRef<Index> batch) const {
  return linearize(broadcastIndices(batches, batch), batches);
}

static HostTensor copyIntoPanels(Value tensor, const PanelLayout &layout, MatrixSource source) {
  auto [elements, offsets] = ConstantMatrices(tensor, layout, source);
  if (Type f32 = Float32Type::get(tensor.getContext()); elements.elementType() != f32)
    elements = HostTensor::ofFloats(elements.type().clone(f32), elements.floats());
  HostTensor packed = HostTensor::zeros(elements.type().clone({layout.size()}));
  const float *from = elements.values<float>().data();
  float *to = packed.mutableValues<float>().data();
  for (int64_t batch : offsets.batches) {
    for (int64_t first = 0; first < layout.columns; first += layout.width) {
      ArrayRef<int64_t> columns =
          ArrayRef(offsets.columns).drop_front(first).take_front(layout.width);
      for (int64_t depth : offsets.rows) {
        for (size_t column = 0; column < columns.size(); ++column)
          to[column] = from[batch + depth + columns[column]];
        to += layout.width;
      }
    }
  }
  return packed;
}

HostTensor packPanels(Value tensor, const PanelLayout &layout, MatrixSource source) {
  return packOnce(tensor, "floats " + panelRecipe(tensor, layout, source),
                  [&] { return copyIntoPanels(tensor, layout, source); });
}

static void launchPacking(KernelBuilder &k, const InstructionSet &isa, Value tensor,
                          const PanelLayout &layout, MatrixSource source, const Box &live,
                          const Pointer &packed) {
  auto packPanel = [&](const Index &matrix, const Index &panel, const Index &first,
                       int64_t columns) {
    Index item = matrix * layout.panels() + panel;
    Lanes whole = Lanes::full(isa.lanes);
    Val zeros = k.floating(0, VectorType::get(isa.lanes, k.f32()));
    auto element = [&](const Index &depth, const Index &column) {
      return k.at(tensor, source(matrix, depth, first + column));
    };
    auto store = [&](const Index &depth, int64_t column, Val values) {
      (packed + ((item * layout.depth + depth) * layout.width + column)).storeVector(values, whole);
    };
    Index liveDepth = k.size(live.size(-2));
    bool isTransposed = layout.depth >= isa.lanes && columns > 1 &&
                        element(1, 0).displacement() - element(0, 0).displacement() == 1;
    Index squares = isTransposed ? liveDepth / isa.lanes : 0;
    k.loop({"square", 0, squares}, [&](const Index &square) {
      for (int64_t column = 0; column < columns; column += isa.lanes) {
        Vals runs(isa.lanes, zeros);
        for (int64_t lane = 0; lane < std::min(isa.lanes, columns - column); ++lane)
          runs[lane] = broadcast(
              element(square * isa.lanes + whole.index(), column + lane).load(whole), isa.lanes);
        runs = transposed(runs);
        for (int64_t step = 0; step < isa.lanes; ++step)
          store(square * isa.lanes + step, column, runs[step]);
      }
    });
    k.loop({"k", squares * isa.lanes, liveDepth}, [&](const Index &depth) {
      for (int64_t column = 0; column < columns; column += isa.lanes) {
        Lanes lanes = Lanes::upTo(isa.lanes, columns - column);
        Val values = element(depth, lanes.index() + column).load(lanes);
        store(depth, column, fillUnused(broadcast(values, isa.lanes), lanes, zeros));
      }
    });
  };
  double cycles = real(layout.depth * layout.width) / 2;
  Box matrices = live.dropBack(2);
  SizeExpr panels = ceilDiv(live.size(-1), layout.width);
  auto packItem = [&](const Index &item) {
    auto [number, panel] = k.split(item, panels);
    Index matrix =
        matrices.isPrefix() ? number : linearize(k.delinearize(number, matrices), matrices.shape());
    int64_t rest = layout.columns % layout.width;
    k.when(
        k.less(panel, layout.columns / layout.width),
        [&] { packPanel(matrix, panel, panel * layout.width, layout.width); },
        [&] { packPanel(matrix, panel, layout.columns - rest, rest); });
  };
  forEachItem(k, "panel", matrices.count() * panels, cycles, packItem, live.size(-2));
  k.launch();
}

PackedOperand::PackedOperand(PlanBuilder &plan, Operation *op, const InstructionSet &isa,
                             Value tensor, const PanelLayout &layout, MatrixSource source,
                             const std::optional<Box> &live)
    : staysInCache(layout.size() * floatBytes <= isa.privateCacheBytes / 2) {
  if (compressedAttrOf(tensor)) {
    compressed.emplace(tensor, layout, source, Lanes::full(isa.lanes));
    return;
  }
  constexpr int64_t columnsPerPadding = 16;
  bool growsMuch = (layout.paddedColumns() - layout.columns) * columnsPerPadding > layout.columns;
  bool holdsFloats = graph::typeOf(tensor).getElementType().isF32();
  if (isConstantTensor(tensor) && !(holdsFloats && growsMuch && graph::keepsWeightsSmall(op))) {
    packed = packPanels(tensor, layout, source);
    return;
  }
  KernelBuilder k(plan, op, "pack");
  packedByKernel = plan.opWorkspace().reserve("packed", k.f32(), layout.size());
  launchPacking(k, isa, tensor, layout, source, live.value_or(Box(layout.sizes())),
                k.opBuffer(packedByKernel));
}

Pointer PackedOperand::in(KernelBuilder &k) const {
  if (compressed)
    return widenOncePerThread(k, *compressed);
  return packed ? k.weights(packed) : k.opBuffer(packedByKernel);
}

void PackedOperand::supply(KernelBuilder &k, const GemmSchedule &schedule, const Index &matrix,
                           GemmOperands &operands) const {
  // Tasks with few rows each could not pay for widening the same weights again and again.
  bool allTasksShareIt =
      staysInCache && schedule.columnTasks == 1 && schedule.lineTasks * schedule.tileTasks > 1;
  if (schedule.extension)
    operands.halfPanels = compressed->in(k).codeAt(matrix, 0, 0);
  if (compressed && schedule.instruction.depth > 1)
    operands.panels = compressed->in(k).codeAt(matrix, 0, 0);
  else if (compressed && !allTasksShareIt)
    operands.compressed = {compressed->in(k), matrix};
  else
    operands.panels = in(k) + matrix * schedule.packedSize();
}

} // namespace castnn::cpu
