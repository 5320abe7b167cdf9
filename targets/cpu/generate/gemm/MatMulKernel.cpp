// The kernel for a matmul: a batch of Goto/BLIS-style GEMMs.
#include "compiler/generate/ScalarRegion.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/gemm/Bf16Microkernel.h"
#include "targets/cpu/generate/gemm/Gemm.h"
#include "targets/cpu/generate/gemm/PackedOperand.h"

using namespace mlir;

namespace castnn::cpu {

void generateMatMul(graph::MatMulOp op, const GemmSchedule &schedule, const InstructionSet &isa,
                    PlanBuilder &plan) {
  ArrayRef<int64_t> batches = op.getType().getShape().drop_back(2);
  std::unique_ptr<Microkernel> microkernel = floatMicrokernel(schedule.instruction, isa.lanes);
  DistinctMatrices distinct(op.getRhs());
  PackedOperand rhs(plan, op, isa, op.getRhs(), distinct.layout(schedule.panelWidth), distinct);

  KernelBuilder k(plan, op, "matmul");
  GemmTask task = beginTask(k, schedule, product(batches));
  Indices batch = delinearize(task.batch, batches);
  auto row = [&](const Index &, const Index &number) {
    return k.at(op.getLhs(), joined(batch, {number, 0}));
  };
  auto finish = [&](const Index &, const Index &number, const Index &column, Val accumulators,
                    Lanes lanes) {
    storeElements(k, op, joined(batch, {number, column + lanes.index()}), accumulators, lanes);
  };
  GemmOperands operands = {
      .row = row,
      .depth = {{schedule.shape.depth, stridesOf(op.getLhs()).back() * microkernel->group()}},
      .finish = finish,
      .finishIsHeavy = isHeavy(op.getEpilogue()),
      .microkernel = microkernel.get()};
  rhs.supply(k, schedule, distinct.numberAt(batch), operands);
  multiplyBlocks(k, isa, schedule, task, operands);
  k.launch();
}

} // namespace castnn::cpu
