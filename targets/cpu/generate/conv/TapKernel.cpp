#include "targets/cpu/generate/conv/TapKernel.h"

#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/gemm/PackedOperand.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// Adds up the taps' products in scratch, for the task's lines and one block of columns at a time.
class TapEmitter {
public:
  TapEmitter(KernelBuilder &k, graph::ConvOp op, const ConvShape &shape, const GemmSchedule &gemm,
             const InstructionSet &isa, const PackedOperand &filter)
      : k(k), op(op), shape(shape), down(shape.dims.front()), along(shape.dims.back()), gemm(gemm),
        isa(isa), filter(filter), task(beginTask(k, gemm, gemm.shape.batch, isa)),
        image(task.batch / shape.groups), group(task.batch % shape.groups),
        sums(k.scratch("sums", k.f32(),
                       gemm.maxLinesPerTask() * along.output * gemm.blockWidth())) {}

  void emit() {
    k.loop({"block", task.blocks.begin, task.blocks.end}, [&](const Index &block) {
      Index floats = (task.lines.end - task.lines.begin) * (along.output * gemm.blockWidth());
      k.loop({"clear", 0, floats, isa.lanes}, [&](const Index &at) {
        (sums + at).storeVector(k.floating(0, k.f32()), Lanes::full(isa.lanes));
      });
      k.loop({"tap", 0, down.window}, [&](const Index &tapDown) {
        for (int64_t tapAlong = 0; tapAlong < along.window; ++tapAlong)
          addTap(block, tapDown, tapAlong);
      });
      finish(block);
    });
  }

private:
  Pointer sumAt(const Index &block, const Index &line, const Index &x, const Index &column) const {
    Index position = (line - task.lines.begin) * along.output + x;
    return sums + ((position - block) * gemm.blockWidth() + column);
  }

  void addTap(const Index &block, const Index &tapDown, int64_t tapAlong) {
    TapReach reach(along, tapAlong);
    if (reach.count == 0)
      return;
    GemmSchedule own = withRows(gemm, reach.count);
    Index top = tapDown * down.dilation - down.pad;
    auto firstLineFrom = [&](int64_t edge) {
      return (edge - top + (down.stride - 1)) / down.stride;
    };
    GemmTask part = task;
    part.lines = {k.max(task.lines.begin, firstLineFrom(0)),
                  k.min(task.lines.end, firstLineFrom(down.input))};
    part.tiles = {0, own.tiling.tiles};

    auto row = [&](const Index &line, const Index &number) {
      Index x = (number + reach.first) * along.stride + (tapAlong * along.dilation - along.pad);
      return k.at(op.getInput(), {image, line * down.stride + top, x, group * shape.inputChannels});
    };
    auto add = [&](const Index &line, const Index &number, const Index &column, Val products,
                   Lanes) {
      Pointer sum = sumAt(block, line, number + reach.first, column);
      sum.storeVector(sum.loadVector(Lanes::full(isa.lanes)) + products, Lanes::full(isa.lanes));
    };
    GemmOperands operands = {.row = row,
                             .depth = {{shape.inputChannels, stridesOf(op.getInput()).back()}},
                             .nextBlock = gemm.packedSize(),
                             .finish = add};
    filter.supply(k, own, group * shape.taps() + tapDown * along.window + tapAlong, operands);
    k.when(k.less(part.lines.begin, part.lines.end),
           [&] { multiplyBlock(k, isa, own, part, block, operands); });
  }

  void finish(const Index &block) {
    k.loop({"line", task.lines.begin, task.lines.end}, [&](const Index &line) {
      k.loop({"x", 0, along.output}, [&](const Index &x) {
        auto store = [&](const Index &column, Lanes lanes) {
          Index channel = group * shape.outputChannels + column + lanes.index();
          storeElements(k, op, {image, line, x, channel},
                        sumAt(block, line, x, column).loadVector(Lanes::full(isa.lanes)), lanes);
        };
        forEachVectorOf(k, {block, gemm.blockWidth()}, shape.outputChannels, isa.lanes, store);
      });
    });
  }

  KernelBuilder &k;
  graph::ConvOp op;
  const ConvShape &shape;
  const WindowDim &down;
  const WindowDim &along;
  const GemmSchedule &gemm;
  const InstructionSet &isa;
  const PackedOperand &filter;
  GemmTask task;
  Index image;
  Index group;
  Pointer sums;
};

} // namespace

void generateTapGemms(graph::ConvOp op, const GemmSchedule &gemm, const InstructionSet &isa,
                      PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  PackedOperand filter(
      plan, op, isa, op.getFilter(),
      {shape.groups * shape.taps(), shape.inputChannels, shape.outputChannels, gemm.panelWidth},
      [&](const Index &matrix, const Index &input, const Index &column) {
        Index output = matrix / shape.taps() * shape.outputChannels + column;
        return joined(joined(output, delinearize(matrix % shape.taps(), shape.windowSizes())),
                      input);
      });
  KernelBuilder k(plan, op, "taps");
  TapEmitter(k, op, shape, gemm, isa, filter).emit();
  k.launch();
}

} // namespace castnn::cpu
