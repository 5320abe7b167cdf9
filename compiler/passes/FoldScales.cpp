// Makes one multiplication of neighbouring constant factors and divisors in a GEMM's epilogue. A
// vector division, as in a decomposed HardSwish, can cost as much as a whole depthwise window.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Scaling.h"
#include "compiler/rewrite/Sensitivity.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static void foldScalesOf(ProducerOp op, const Sensitivity &sensitivity) {
  Block &epilogue = op.getElementRegion().front();
  auto mayFold = [&](Value scalar) {
    return scalar.getType().isF32() && moderateFactorOf(scalar) &&
           sensitivity.roundingNeedOf(scalar) == RoundingNeed::None;
  };
  // So many moderate factors make one that is far from overflow.
  constexpr size_t longestRun = 4;
  // From the last op back, so that each run of scalings is met at its end.
  for (Operation *scaling : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(epilogue)))) {
    if (scaling->getNumResults() != 1 || scaling->use_empty() || !mayFold(scaling->getResult(0)))
      continue;
    Value unscaled = scaling->getResult(0);
    double factor = 1;
    SmallVector<Operation *> run;
    while (mayFold(unscaled) && (run.empty() || unscaled.hasOneUse()) && run.size() < longestRun) {
      factor *= moderateFactorOf(unscaled).value_or(1);
      run.push_back(unscaled.getDefiningOp());
      unscaled = run.back()->getOperand(0);
    }
    if (run.size() == 1 && isa<arith::MulFOp>(scaling))
      continue;
    Builder b(OpBuilder(scaling), scaling->getLoc());
    scaling->getResult(0).replaceAllUsesWith((b.wrap(unscaled) * factor).get());
    // The ops of the run are now unused, and are passed over.
    for (Operation *folded : run)
      folded->setOperand(0, unscaled);
  }
  removeRedundantOps(epilogue);
}

void foldEpilogueScales(func::FuncOp model) {
  Sensitivity sensitivity(model);
  forEachOp(model.getBody(), [&](Operation *op) {
    if (isa<ConvOp, MatMulOp>(op) && sensitivity.hasTrainedWeights(op))
      foldScalesOf(cast<ProducerOp>(op), sensitivity);
  });
}

} // namespace castnn
