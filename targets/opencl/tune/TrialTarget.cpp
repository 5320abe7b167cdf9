// Generates, once for each distinct layer, a reference and the variants to time against it.
#include "targets/opencl/tune/TrialTarget.h"

#include "compiler/memory/Placement.h"
#include "compiler/rewrite/Graph.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/Prologues.h"

using namespace mlir;

namespace castnn::opencl {

TrialTarget::TrialTarget(const TargetOptions &options, const DeviceProfile &profile, size_t count,
                         int64_t evictedBytes, std::vector<LayerTrials> &layers,
                         std::vector<TrialResult> &results)
    : OpenCLTarget(options, profile, {}), count(count), evictedBytes(evictedBytes), layers(layers),
      results(results) {}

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

/// Trials run on random bits, which are sound as floats and as quantised values but not as indices.
static bool takesRandomBits(Operation *op) {
  return llvm::all_of(graph::tensorsUsedBy(op), [](Value tensor) {
    const Type type = graph::typeOf(tensor).getElementType();
    return isConstantTensor(tensor) || type.isF32() || type.isF16() || type.isBF16() ||
           type.isInteger(8);
  });
}

static TrialResult resultOf(graph::ProducerOp gemm, bool roundsProducts) {
  const Value result = gemm->getResult(0);
  const Type type = gemm.getTensorType().getElementType();
  const graph::PlaceAttr place = placeOf(result);
  return {place.getSpace(), place.getIndex(), bufferStartOf(result),
          isa<FloatType>(type) ? &cast<FloatType>(type).getFloatSemantics() : nullptr,
          roundsProducts};
}

static void addPlainest(PlanBuilder &plan, graph::ProducerOp producer) {
  reserveResultOf(producer, plan);
  if (isa<graph::NormOp>(*producer))
    addRowOperation(plan, producer, {});
  else
    addWindow(plan, producer, {});
}

LogicalResult TrialTarget::generate(Operation *op, PlanBuilder &plan) const {
  graph::ProducerOp producer;
  auto gemm = dyn_cast<graph::ProducerOp>(op);
  if (auto group = dyn_cast<graph::DepthFirstOp>(op)) {
    producer = *group.getLayers().begin();
    gemm = *std::next(group.getLayers().begin());
  }
  if (!gemm || !isGemm(gemm) || !takesRandomBits(op))
    return success();
  std::optional<MmaLayer> onCores;
  if (const auto input = bestInputOf(gemm); input && graph::algorithmOf(gemm) == Algorithm::Direct)
    onCores = producer ? mmaLayerAfter(producer, gemm, *input) : mmaLayerOf(gemm, *input);
  std::vector<MmaSchedule> schedules;
  if (onCores)
    schedules = rankMmaSchedules(*onCores, selector.profile);
  const Layer layer = layerOf(gemm);
  const std::string key = schedules.empty() ? layer.key() : onCores->key();
  if (llvm::any_of(layers, [&](const LayerTrials &seen) { return seen.key == key; }))
    return success();

  std::vector<Variant> variants;
  if (schedules.empty())
    variants = selector.variantsOf(layer);
  LayerTrials &entry = layers.emplace_back(LayerTrials{key});
  auto enter = [&](const auto &candidates) {
    for (const auto &candidate : ArrayRef(candidates).take_front(count))
      entry.trials.push_back({candidate.name(), candidate.microseconds});
  };
  enter(variants);
  enter(schedules);
  results.push_back(resultOf(gemm, !schedules.empty()));

  GemmLayer generator(plan, gemm);
  addChoice(plan, entry.trials.size() + 1, [&](size_t number) {
    addEviction(plan, op, evictedBytes);
    if (number == 0) {
      if (producer)
        addPlainest(plan, producer);
      generator.add(Variant{.schedule = {plainestTile()}}, /*withFallbacks=*/false);
    } else if (schedules.empty()) {
      generator.add(variants[number - 1], /*withFallbacks=*/false);
    } else if (producer) {
      addWithPrologue(plan, generator, producer, *onCores, schedules[number - 1]);
    } else {
      generator.add(*onCores, schedules[number - 1]);
    }
  });
  return success();
}

} // namespace castnn::opencl
