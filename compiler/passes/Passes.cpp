// The table of graph passes, and their order.
#include "compiler/passes/Passes.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/memory/MemoryPasses.h"
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/HalfPrecision.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace castnn {
namespace {

struct PassEntry {
  StringLiteral name;
  StringLiteral summary;
  void (*run)(func::FuncOp model);
};

void removeRedundancy(func::FuncOp model) { removeRedundantOps(model.front()); }

/// A token's time is that of reading the weights, and most were trained in 16 bits.
void halveDecoderWeights(func::FuncOp model) {
  if (graph::decoderOf(model))
    storeExactWeightsIn16Bits(model);
}

constexpr PassEntry passTable[] = {
    {"graph-keep-half-weights", "Leave the widening of 16-bit weights to their kernels",
     keepHalfWeights},
    {"graph-fold-constants",
     "Compute what depends on constants alone, and remove what does nothing", foldConstants},
    {"graph-cse", "Merge equal ops, and remove dead ones", removeRedundancy},
    {"graph-simplify-control-flow", "Hoist invariants, and drop needless loops and carried values",
     simplifyControlFlow},
    {"graph-simplify-indexing",
     "Make reads and concatenations of gathers and scatters with affine indices", simplifyIndexing},
    {"graph-absorb-padding", "Move padding with zeros into convolutions", absorbPadding},
    {"graph-simplify-windows",
     "Drop taps that meet only padding, and make matmuls of one-window convolutions",
     simplifyWindows},
    {"graph-recognize-quantized",
     "Compute in int8, where the operands are dequantised int8 or uint8", recognizeQuantized},
    {"graph-keep-quantized-weights", "Leave dequantising to the kernels of float GEMMs",
     keepQuantizedWeights},
    {"graph-assign-layout", "Run each op in the order in which its main input is stored",
     assignLayout},
    {"graph-recognize-rows", "Find decomposed softmaxes and norms", recognizeRowOps},
    {"graph-pool-early", "Move a maximum ahead of an increasing function", poolEarly},
    {"graph-simplify-matmuls", "Scale a matmul in place of its operand, and look up one-hot rows",
     simplifyMatMuls},
    {"graph-fuse", "Merge maps into their producers and consumers", fuseMaps},
    {"graph-fold-affine", "Fold per-channel scales and shifts into the weights and one bias",
     foldAffineEpilogues},
    {"graph-fold-scales", "Make one multiplication of an epilogue's constant factors and divisors",
     foldEpilogueScales},
    {"graph-fold-requantization", "Fold the scales of a quantised op into one multiply-add",
     foldRequantization},
    {"graph-reorder-weights", "Permute constants, so that no activation has to be", reorderWeights},
    {"graph-transpose-tables", "Store a computed table in the order in which maps read it",
     transposeTables},
    {"graph-merge-siblings", "Merge GEMMs of one input with different weights", mergeSiblings},
    {"graph-shrink-results", "Compute only the part of a result that is used", shrinkResults},
    {"graph-recognize-attention", "Join two matmuls and the softmax between them",
     recognizeAttention},
    {"graph-find-visible-keys", "Let attention skip the keys that its mask hides", findVisibleKeys},
    {"graph-halve-decoder-weights", "Store a decoder's weights in 16 bits, where that is exact",
     halveDecoderWeights},
    {"graph-transpose-gathered", "Copy a tensor into the order in which a routine gathers from it",
     transposeGathered},
    {"graph-mark-exact", "Mark the ops whose rounding can decide a comparison or its like",
     markExact},
    {"graph-infer-boxes", "Find the part of each result that a run needs, where sizes vary",
     inferBoxes},
    {"graph-expand-plain", "Lower heavy ops without a fast algorithm to maps and reductions",
     expandPlainOps},
    {"graph-mark-denormals", "Mark the ops whose kernels must not flush denormals", markDenormals},
    {"graph-assign-buffers", "Concatenate and return in place, and make the other copies explicit",
     assignBuffers},
    {"graph-plan-arena", "Give each buffer its offset in the arena", planArena},
};

/// No rewriting pass has options or can fail, so one class serves them all.
class GraphPass : public PassWrapper<GraphPass, OperationPass<func::FuncOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(GraphPass)

  explicit GraphPass(const PassEntry &entry) : entry(entry) {}

  StringRef getName() const override { return entry.name; }
  StringRef getArgument() const override { return entry.name; }
  StringRef getDescription() const override { return entry.summary; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<graph::GraphDialect>();
  }
  void runOnOperation() override {
    if (!getOperation().isExternal())
      entry.run(getOperation());
  }

private:
  const PassEntry &entry;
};

struct VerifyMemoryPlan : PassWrapper<VerifyMemoryPlan, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VerifyMemoryPlan)

  StringRef getArgument() const override { return "graph-verify-memory-plan"; }
  StringRef getDescription() const override {
    return "Check that the places keep the promises that generators count on";
  }
  void runOnOperation() override {
    if (failed(verifyMemoryPlan(getOperation())))
      signalPassFailure();
  }
};

/// The importer lets the scores of an attention pass the limit, since they need not be stored.
struct CheckSizes : PassWrapper<CheckSizes, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckSizes)

  StringRef getArgument() const override { return "graph-check-sizes"; }
  StringRef getDescription() const override { return "Refuse a tensor that is too large to store"; }
  void runOnOperation() override {
    getOperation().walk([&](graph::ProducerOp op) {
      if (op.getTensorType().getNumElements() <= onnx::maxElements)
        return WalkResult::advance();
      emitError(op.getLoc()) << "the shape [" << op.getTensorType().getShape()
                             << "] is too large: a tensor may have " << onnx::maxElements
                             << " elements";
      signalPassFailure();
      return WalkResult::interrupt();
    });
  }
};

} // namespace

static void addPasses(OpPassManager &passes, ArrayRef<void (*)(func::FuncOp)> functions) {
  for (auto *function : functions) {
    auto runsIt = [&](const PassEntry &entry) { return entry.run == function; };
    passes.addNestedPass<func::FuncOp>(
        std::make_unique<GraphPass>(*llvm::find_if(passTable, runsIt)));
  }
}

void addOptimizationPasses(OpPassManager &passes) {
  // Folding would widen 16-bit weights, so those become compressed constants before it.
  addPasses(passes, {keepHalfWeights, foldConstants});
  addPasses(passes, {simplifyControlFlow, simplifyIndexing, foldConstants, removeRedundancy});
  // These match the maps that the importer builds, which layout and fusion then change.
  addPasses(passes, {absorbPadding, simplifyWindows, recognizeQuantized, keepQuantizedWeights});
  // These need the stored order, and maps that are still apart.
  addPasses(passes, {assignLayout, recognizeRowOps, poolEarly});
  // Simplifying a matmul may leave a map that can be fused.
  addPasses(passes, {fuseMaps, simplifyMatMuls, fuseMaps, shrinkResults});
  // The rest work on whole epilogues. GEMMs are siblings only once equal views are merged.
  addPasses(passes, {foldAffineEpilogues, foldRequantization, foldEpilogueScales});
  addPasses(passes, {reorderWeights, transposeTables});
  addPasses(passes, {removeRedundancy, mergeSiblings, recognizeAttention, findVisibleKeys});
  // Folding would turn the copies that follow it back into views.
  addPasses(passes, {foldConstants, transposeGathered, removeRedundancy, halveDecoderWeights});
  addPasses(passes, {markExact, inferBoxes});
}

void addMemoryPasses(OpPassManager &passes) {
  // The ops that these add need boxes too.
  addPasses(passes, {expandPlainOps});
  passes.addNestedPass<func::FuncOp>(std::make_unique<CheckSizes>());
  addPasses(passes, {markDenormals, assignBuffers, inferBoxes, planArena});
}

void addMemoryPlanVerifier(OpPassManager &passes) {
  passes.addNestedPass<func::FuncOp>(std::make_unique<VerifyMemoryPlan>());
}

void registerGraphPasses() {
  PassRegistration<CheckSizes>();
  PassRegistration<VerifyMemoryPlan>();
  for (const PassEntry &entry : passTable)
    registerPass([&entry] { return std::make_unique<GraphPass>(entry); });
  PassPipelineRegistration<>("graph-optimize", "All passes before algorithm selection",
                             addOptimizationPasses);
  PassPipelineRegistration<>("graph-plan-memory", "All passes after algorithm selection",
                             addMemoryPasses);
}

} // namespace castnn
