#include "targets/cpu/generate/conv/WindowLayer.h"

#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/schedule/Tasks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace castnn::cpu {

WindowLayer::WindowLayer(graph::ProducerOp op, const WindowSchedule &schedule,
                         const InstructionSet &isa, PlanBuilder &plan)
    : op(op), isa(isa), shape(windowShapeOf(op)), schedule(schedule) {
  auto conv = dyn_cast<graph::ConvOp>(*op);
  if (!conv)
    return;
  auto element = [&](const Index &channel, const Index &tap, const Index &member) {
    return joined(joined(channel, delinearize(tap, shape.windowSizes())), member);
  };
  int64_t members = shape.inputChannels;
  if (windowKindOf(shape) == WindowKind::Dot)
    filter.emplace(plan, op, isa, conv.getFilter(),
                   PanelLayout{shape.outputChannels, shape.taps(), members, isa.lanes}, element);
  else
    filter.emplace(plan, op, isa, conv.getFilter(),
                   PanelLayout{1, members * shape.taps(), shape.resultChannels(), isa.lanes},
                   [&](const Index &, const Index &step, const Index &channel) {
                     return element(channel, step % shape.taps(), step / shape.taps());
                   });
}

void storeFloatTotals(KernelBuilder &k, graph::ProducerOp op, ArrayRef<Index> indices, Val totals,
                      Lanes lanes) {
  Val computed = convert(totals, op.getComputedType());
  storeElements(k, op, indices, computed, lanes);
  if (computed.isFloat())
    return;
  // The totals are whole numbers, so they need not be converted there and back.
  for (Operation *user : computed.get().getUsers())
    if (isa<arith::SIToFPOp>(user) && user->getResult(0).getType() == totals.type())
      user->getResult(0).replaceAllUsesWith(totals.get());
}

void WindowLayer::emitLine(KernelBuilder &k, ArrayRef<Index> line, const ChannelBlock &block) {
  auto indicesOf = [&](ArrayRef<Index> position, const Index &channel) {
    return joined(joined(line.front(), position), channel);
  };
  auto input = [&](ArrayRef<Index> position, const Index &channel) {
    return k.at(op->getOperand(0), indicesOf(position, channel));
  };
  Pointer panels = filter ? filter->in(k) : Pointer();
  auto weights = [&](const Index &tap, const Index &channel, const Index &member) {
    Index vectorStart = windowKindOf(shape) == WindowKind::Dot
                            ? channel * roundUp(shape.inputChannels, isa.lanes) + member
                            : channel * shape.inputChannels + member * isa.lanes;
    return panels + (vectorStart * shape.taps() + tap * isa.lanes);
  };
  auto finish = [&](ArrayRef<Index> position, const Index &channel, Val values, Lanes lanes) {
    storeFloatTotals(k, op, indicesOf(position, channel + lanes.index()), values, lanes);
  };
  SlidingWindow window{.shape = shape,
                       .schedule = schedule,
                       .block = block,
                       .input = input,
                       .finish = finish,
                       .finishIsHeavy = isHeavy(op.getElementRegion()),
                       .zeroPoint = graph::zeroPointOf(op)};
  if (filter)
    window.weights = weights;
  else
    window.combiner = cast<graph::PoolOp>(*op).getCombiner();
  emitWindowLine(k, isa, window, line.drop_front());
}

void generateWindow(graph::ProducerOp op, const WindowSchedule &schedule, const InstructionSet &isa,
                    PlanBuilder &plan) {
  WindowLayer layer(op, schedule, isa, plan);
  ConvShape shape = windowShapeOf(op);
  Box lines = shape.positions().dropBack(1);
  SizeExpr tasks = liveTaskCount(schedule.tasks, lines.count(), shape.positions().count(),
                                 windowCycles(shape, isa));
  StringRef kind = llvm::isa<graph::PoolOp>(*op) ? "pool" : nameOf(graph::algorithmOf(op));
  KernelBuilder k(plan, op, kind);
  shareItems(k, "line", lines.count(), tasks, [&](const Index &number) {
    layer.emitLine(k, k.delinearize(number, lines),
                   {0, roundUp(shape.resultChannels(), isa.lanes)});
  });
  k.launch();
}

} // namespace castnn::cpu
