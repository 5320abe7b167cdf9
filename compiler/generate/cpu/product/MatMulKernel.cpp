// The kernel for a batched matrix product.
#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/cpu/Kernels.h"
#include "compiler/generate/cpu/product/Bfloat16.h"
#include "compiler/generate/cpu/product/Contraction.h"
#include "compiler/generate/cpu/product/PackedOperand.h"

using namespace mlir;

namespace castnn::cpu {

void generateMatMul(graph::MatMulOp op, const InstructionSet &isa, PlanBuilder &plan) {
  ArrayRef<int64_t> result = op.getType().getShape();
  ArrayRef<int64_t> batches = result.drop_back(2);
  int64_t depth = graph::shapeOf(op.getLhs()).back();
  const ProductStep &step = stepFor(op.getLhs());
  ContractionShape shape = {product(batches), 1, result.end()[-2], depth / step.group(),
                            result.back()};
  shape.widensWeights = narrowAttrOf(op.getRhs()) && step.group() == 1;
  shape.repeats = op->getParentOfType<graph::LoopOp>() != nullptr;
  ContractionSchedule schedule = scheduleContraction(shape, isa);

  DistinctMatrices distinct(op.getRhs());
  PackedOperand rhs(plan, op, isa, op.getRhs(), distinct.layout(schedule.panelWidth), distinct);

  KernelBuilder k(plan, op, "matmul");
  ContractionTask task = beginTask(k, schedule, product(batches));
  Indices batch = delinearize(task.batch, batches);
  auto row = [&](const Index &, const Index &number) {
    return k.at(op.getLhs(), joined(batch, {number, 0}));
  };
  auto finish = [&](const Index &, const Index &number, const Index &column, Val sums,
                    Lanes lanes) {
    storeElements(k, op, joined(batch, {number, column + lanes.index()}), sums, lanes);
  };
  ContractionOperands operands = {
      .row = row,
      .depth = {{shape.depth, stridesOf(op.getLhs()).back() * step.group()}},
      .finish = finish,
      .finishIsHeavy = isHeavy(op.getEpilogue()),
      .step = &step};
  rhs.supply(k, schedule, distinct.numberAt(batch), operands);
  multiplyBlocks(k, isa, schedule, task, operands);
  k.launch();
}

} // namespace castnn::cpu
