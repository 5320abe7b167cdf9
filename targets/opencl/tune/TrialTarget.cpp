// Generates, once for each distinct layer, a reference and the variants to time against it.
#include "targets/opencl/tune/TrialTarget.h"

#include "compiler/rewrite/Graph.h"
#include "targets/opencl/generate/GemmLayer.h"
#include "targets/opencl/generate/Layers.h"

using namespace mlir;

namespace castnn::opencl {

TrialTarget::TrialTarget(const TargetOptions &options, const DeviceProfile &profile, size_t count,
                         int64_t evictedBytes, std::vector<LayerTrials> &layers)
    : OpenCLTarget(options, profile, {}), count(count), evictedBytes(evictedBytes), layers(layers) {
}

/// In a whole model a layer finds its weights in no cache, so each trial starts by filling them.
static void addEviction(PlanBuilder &plan, Operation *op, int64_t bytes) {
  constexpr int64_t elementsPerLine = 8, unlikelyValue = 0x7FC12345;
  const int64_t count = bytes / int64_t{sizeof(int32_t)};
  KernelBuilder k(plan, op, "evict");
  const OpWorkspace::Scope scope = plan.opWorkspace().scope();
  const Pointer elements =
      k.opBuffer(plan.opWorkspace().reserve("filler", k.ir().getI32Type(), count));
  launchItems(k, count / elementsPerLine, [&](const Index &line) {
    const Pointer element = elements + line * elementsPerLine;
    const Val value = element.load();
    k.when(value == unlikelyValue, [&] { element.store(value.like(0)); }); // Keeps the load alive.
  });
}

/// Trials run on random floats, and are compared as floats.
static bool hasOnlyFloats(Operation *op) {
  auto isFloat = [](Value tensor) {
    return isConstantTensor(tensor) || graph::typeOf(tensor).getElementType().isF32();
  };
  return isFloat(op->getResult(0)) && llvm::all_of(graph::tensorsUsedBy(op), isFloat);
}

LogicalResult TrialTarget::generate(Operation *op, PlanBuilder &plan) const {
  if (!isGemm(op) || !hasOnlyFloats(op))
    return success();
  auto producer = cast<graph::ProducerOp>(op);
  const Layer layer = layerOf(producer);
  const std::string key = layer.key();
  if (llvm::any_of(layers, [&](const LayerTrials &seen) { return seen.key == key; }))
    return success();

  std::vector<Variant> variants = selector.variantsOf(layer);
  variants.resize(std::min(variants.size(), count));
  LayerTrials &entry = layers.emplace_back(LayerTrials{key});
  for (const Variant &variant : variants)
    entry.trials.push_back({variant.name(), variant.microseconds});
  variants.insert(variants.begin(), {.schedule = {plainestTile()}});

  GemmLayer generator(plan, producer);
  addChoice(plan, variants.size(), [&](size_t number) {
    addEviction(plan, op, evictedBytes);
    generator.add(variants[number], /*withFallbacks=*/false);
  });
  return success();
}

} // namespace castnn::opencl
