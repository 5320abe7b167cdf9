// Records which algorithm each operation gets on OpenCL and why, and hands it to its generator.
#include "targets/opencl/OpenCLTarget.h"

#include "compiler/generate/AttentionSelection.h"
#include "compiler/rewrite/HalfPrecision.h"
#include "targets/opencl/KernelParameters.h"
#include "targets/opencl/generate/Contraction.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/Layers.h"
#include "targets/opencl/host/HostCodeWriter.h"
#include "targets/opencl/print/OpenCLPrinter.h"
#include "targets/opencl/schedule/AttentionTile.h"

using namespace mlir;

namespace castnn::opencl {

constexpr StringLiteral depthwise = "depthwise", windows = "window", rows = "work-group";

bool OpenCLTarget::isProduct(Operation *op) {
  return isa<graph::ConvOp, graph::MatMulOp>(op) && !selectedAlgorithm(op).ends_with(depthwise);
}

const std::string *OpenCLTarget::tunedVariantOf(const Layer &layer) const {
  const auto entry = tuning.variants.find(layer.key());
  return entry == tuning.variants.end() ? nullptr : &entry->second;
}

StringRef OpenCLTarget::objectionTo(int64_t winogradTile, const Layer &layer) const {
  auto isAskedFor = [&](int64_t tile) {
    return algorithmName(tile).starts_with(options.convAlgorithm) &&
           (tile == 0 || obstacleToWinograd(layer, tile, profile).empty());
  };
  if (isAskedFor(winogradTile))
    return "";
  if (llvm::any_of(winogradTiles, isAskedFor))
    return "another algorithm was asked for";
  if (winogradTile == 0)
    return "";
  if (options.optimizeSize && !layer.hasNarrowFilter)
    return "it would make the weights larger";
  const std::string *tuned = tunedVariantOf(layer);
  if (layer.isSmall() && !(tuned && tuned->starts_with(algorithmName(winogradTile))))
    return "the layer is too small to trade accuracy for speed";
  return "";
}

std::vector<Variant> OpenCLTarget::variantsOf(const Layer &layer) const {
  std::vector<Variant> variants = rankVariants(layer, profile);
  for (const int64_t tile : winogradTiles)
    if (!objectionTo(tile, layer).empty())
      llvm::erase_if(variants, [&](const Variant &v) { return v.winogradTile == tile; });
  if (const std::string *name = tunedVariantOf(layer)) {
    const auto tuned = llvm::find_if(variants, [&](auto &v) { return v.name() == *name; });
    if (tuned != variants.end())
      std::rotate(variants.begin(), tuned, tuned + 1);
  }
  return variants;
}

void OpenCLTarget::selectProduct(graph::ProducerOp op, std::vector<Rejection> rejected) const {
  if (const StringRef obstacle = obstacleToProduct(op); !obstacle.empty()) {
    rejected.emplace_back(algorithmName(0), obstacle);
    return recordSelection(op, graph::plainAlgorithm, rejected);
  }
  const Layer layer = layerOf(op);
  const std::vector<Variant> variants = variantsOf(layer);
  const Variant &best = variants.front();
  for (const int64_t tile : winogradTiles) {
    if (tile == best.winogradTile || !isa<graph::ConvOp>(*op))
      continue;
    const auto rival = llvm::find_if(variants, [&](auto &v) { return v.winogradTile == tile; });
    std::string reason = tile ? obstacleToWinograd(layer, tile, profile).str() : "";
    if (rival != variants.end())
      reason = rival->microseconds < best.microseconds
                   ? "the tuning record has another"
                   : llvm::formatv("estimated at {0:f1} us, against {1:f1}", rival->microseconds,
                                   best.microseconds)
                         .str();
    rejected.emplace_back(algorithmName(tile), reason.empty() ? objectionTo(tile, layer) : reason);
  }
  recordSelection(op, algorithmName(best.winogradTile), rejected);
  op->setAttr(scheduleAttrName, StringAttr::get(op->getContext(), best.schedule.name()));
}

bool OpenCLTarget::prefersProduct(graph::ConvOp conv) const {
  const auto groups = static_cast<int64_t>(conv.getGroups());
  // Asking for `direct`, to turn Winograd off, should not cost a depthwise layer its kernel.
  const bool isAskedFor =
      options.convAlgorithm == "direct" && conv.getType().getShape().back() > groups;
  return options.convAlgorithm != depthwise && (groups == 1 || isAskedFor);
}

void OpenCLTarget::lowerPrecision(Operation *model) const {
  joinSurplusTensors(cast<func::FuncOp>(model), profile.maxPointers());
  const Type half = halfTypeFor(options.precision, model->getContext());
  if (!half)
    return;
  roundWeights(cast<func::FuncOp>(model), half);
  // The scores before a softmax may hold a mask's huge numbers, and norms need their inputs'
  // digits.
  roundActivations(cast<func::FuncOp>(model), half, [](OpOperand &operand) {
    const bool widens = isa<graph::ConvOp, graph::MatMulOp, graph::PoolOp>(operand.getOwner());
    return widens ? HalfOperand::Wanted : HalfOperand::Refused;
  });
}

void OpenCLTarget::select(Operation *op) const {
  if (auto attention = dyn_cast<graph::AttentionOp>(op))
    return selectAttention(attention,
                           obstacleToFusedAttention(attentionShapeOf(attention), profile),
                           [&](Operation *part) { select(part); });
  selectKernel(op);
  // The same generators serve quantised layers, and sum them in integers.
  if (graph::zeroPointOf(op) && selectedAlgorithm(op) != graph::plainAlgorithm)
    recordSelection(op, ("int8-" + selectedAlgorithm(op)).str());
}

void OpenCLTarget::selectKernel(Operation *op) const {
  auto producer = cast<graph::ProducerOp>(op);
  if (isa<graph::SoftmaxOp, graph::NormOp>(op))
    return recordSelection(op, rows);
  if (isa<graph::ConvOp>(op) && options.convAlgorithm == graph::plainAlgorithm)
    return recordSelection(op, graph::plainAlgorithm);
  if (isa<graph::MatMulOp>(op))
    return selectProduct(producer, {});
  const StringRef algorithm = isa<graph::PoolOp>(op) ? windows : depthwise;
  StringRef obstacle = obstacleToWindow(producer);
  if (auto conv = dyn_cast<graph::ConvOp>(op); conv && obstacle.empty() && prefersProduct(conv))
    obstacle = "a product shares each input among the outputs of its group";
  if (obstacle.empty())
    recordSelection(op, algorithm);
  else if (isa<graph::PoolOp>(op))
    recordSelection(op, graph::plainAlgorithm, Rejection(algorithm, obstacle));
  else
    selectProduct(producer, {Rejection(algorithm, obstacle)});
}

LogicalResult OpenCLTarget::generate(Operation *op, PlanBuilder &plan) const {
  auto producer = dyn_cast<graph::ProducerOp>(op);
  if (isProduct(op))
    Contraction(plan, producer).add(variantsOf(layerOf(producer)).front(), /*withFallbacks=*/true);
  else if (isa<graph::ConvOp, graph::PoolOp>(op))
    addWindow(plan, producer, profile);
  else if (isa<graph::SoftmaxOp, graph::NormOp>(op))
    addRowOperation(plan, producer, profile);
  else if (auto attention = dyn_cast<graph::AttentionOp>(op))
    addAttention(plan, attention, profile);
  else if (auto reduce = dyn_cast<graph::ReduceOp>(op))
    addReduction(plan, reduce, profile);
  else
    addPlain(plan, op);
  return success();
}

LogicalResult OpenCLTarget::print(ModuleOp module, StringRef prefix, Plan &plan) const {
  plan.backend = &hostCodeWriter();
  return printKernels(module, prefix, plan);
}

llvm::Expected<std::unique_ptr<Target>> createOpenCLTarget(const TargetOptions &options) {
  llvm::Expected<DeviceProfile> profile =
      options.deviceProfile.empty() ? DeviceProfile() : loadProfile(options.deviceProfile);
  if (!profile)
    return profile.takeError();
  TuningRecord tuning;
  if (llvm::Error error = loadTuningRecordFor("opencl", options.tuningRecord).moveInto(tuning))
    return error;
  return std::make_unique<OpenCLTarget>(options, std::move(*profile), std::move(tuning));
}

} // namespace castnn::opencl
