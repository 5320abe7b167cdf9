// The kernels for depthwise convolution and pooling.
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Shapes.h"
#include "compiler/generate/cpu/Kernels.h"
#include "compiler/generate/cpu/PackedOperand.h"
#include "compiler/generate/cpu/SlidingWindow.h"

using namespace mlir;

namespace castnn::cpu {

/// Runs `window`, of which the shape, the combiner and the weights are set, over all of `op`.
static void launchLines(KernelBuilder &k, graph::ProducerOp op, const InstructionSet &isa,
                        SlidingWindow window) {
  ArrayRef<int64_t> lines = op.getTensorType().getShape().drop_back(2);
  double cycles = windowCycles(window.shape, isa) / static_cast<double>(product(lines));
  forEachItem(k, "line", product(lines), cycles, [&](const Index &number) {
    Indices line = delinearize(number, lines);
    auto indicesOf = [&](ArrayRef<Index> position, const Index &channel) {
      return joined(joined(line.front(), position), channel);
    };
    auto input = [&](ArrayRef<Index> position, const Index &channel) {
      return k.at(op->getOperand(0), indicesOf(position, channel));
    };
    auto finish = [&](ArrayRef<Index> position, const Index &channel, Val values, Lanes lanes) {
      storeElements(k, op, indicesOf(position, channel + lanes.index()), values, lanes);
    };
    window.channels = window.shape.groups;
    window.input = input;
    window.finish = finish;
    window.finishIsHeavy = isHeavy(op.getElementRegion());
    emitWindowLine(k, isa, window, ArrayRef(line).drop_front());
  });
  k.launch();
}

void generateDepthwise(graph::ConvOp op, const InstructionSet &isa, PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  PackedOperand filter(plan, op, isa, op.getFilter(), {1, shape.taps(), shape.groups, isa.lanes},
                       [&](const Index &, const Index &tap, const Index &channel) {
                         return joined(joined(channel, delinearize(tap, shape.windowSizes())),
                                       Index(0));
                       });
  KernelBuilder k(plan, op, "depthwise");
  Pointer panels = filter.in(k);
  auto weights = [&](const Index &tap, const Index &channel) {
    return panels + (channel * shape.taps() + tap * isa.lanes);
  };
  launchLines(k, op, isa, {.shape = shape, .weights = weights});
}

void generatePool(graph::PoolOp op, const InstructionSet &isa, PlanBuilder &plan) {
  KernelBuilder k(plan, op, "pool");
  launchLines(k, op, isa, {.shape = convShapeOf(op), .combiner = op.getCombiner()});
}

} // namespace castnn::cpu
