// A CPU run flushes denormals to zero, since some processors take a hundred times as long over
// them. This marks the ops whose kernels must not.
#include "compiler/constants/CompressedData.h"
#include "compiler/memory/MemoryPasses.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Sensitivity.h"
#include "compiler/rewrite/Sigmoid.h"
#include "compiler/rewrite/Weights.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static bool isDenormal(float value) { return std::fpclassify(value) == FP_SUBNORMAL; }

/// Beside trained weights of ordinary size, these are lost in the rounding of each sum.
static void flushDenormalWeights(OpOperand &operand) {
  auto [root, at] = throughViews(operand.get());
  if (!mayRewriteConstant(root, operand.getOwner()) || compressedAttrOf(root) ||
      !typeOf(root).getElementType().isF32())
    return;
  HostTensor weights = constantData(root.getDefiningOp<ConstantOp>());
  if (llvm::none_of(weights.values<float>(), isDenormal))
    return;
  weights = HostTensor::copyOf(weights.type(), weights.bytes().data());
  std::ranges::replace_if(weights.mutableValues<float>(), isDenormal, 0.0F);
  OpBuilder ir(operand.getOwner());
  Value flushed = createConstant(ir, root.getLoc(), weights);
  replaceOperand(operand,
                 GraphBuilder(ir, root.getLoc()).view(flushed, shapeOf(operand.get()), at));
}

/// `1 / (1 + exp(-x))` is 0 as soon as the power overflows, which this form does not let it do.
static void extendSigmoid(arith::DivFOp quotient) {
  Value argument = sigmoidArgument(quotient);
  if (!argument)
    return;
  Builder b(OpBuilder(quotient), quotient.getLoc());
  Val x = b.wrap(argument);
  Val power = exp(-abs(x));
  Val above = select(x < 0, power, x.like(1));
  quotient.replaceAllUsesWith((above / (power + 1)).get());
  eraseDeadOps(*quotient->getBlock());
}

void markDenormals(func::FuncOp model) {
  Sensitivity sensitivity(model);
  SmallVector<OpOperand *> weights;
  SmallVector<arith::DivFOp> quotients;
  forEachOp(model.getBody(), [&](Operation *op) {
    // A fused group has one mode, and holds GEMMs.
    DenormalNeed least = groupOf(op) ? DenormalNeed::Decisive : DenormalNeed::Visible;
    if (!isa<ProducerOp, RoutineOp>(op) || sensitivity.denormalNeedWithin(op) < least)
      return;
    op->setAttr(denormalsAttrName, UnitAttr::get(op->getContext()));
    if (sensitivity.hasTrainedWeights(op))
      llvm::append_range(weights, llvm::make_pointer_range(op->getOpOperands()));
    op->walk([&](arith::DivFOp quotient) {
      if (sensitivity.denormalNeedOf(quotient) == DenormalNeed::Decisive)
        quotients.push_back(quotient);
    });
  });
  for (OpOperand *operand : weights)
    flushDenormalWeights(*operand);
  llvm::for_each(quotients, extendSigmoid);
}

} // namespace castnn
