#include "targets/opencl/select/OpenCLSelection.h"

#include "compiler/constants/CompressedData.h"
#include "compiler/expand/Expand.h"
#include "compiler/expand/LogSoftmax.h"
#include "compiler/rewrite/HalfPrecision.h"
#include "compiler/select/AttentionSelection.h"
#include "compiler/select/Shapes.h"
#include "dialects/graph/TreeOps.h"
#include "dialects/opencl/OpenCLAttributes.h"
#include "targets/opencl/generate/Boxes.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/HeldRow.h"
#include "targets/opencl/generate/MmaLayers.h"
#include "targets/opencl/schedule/BlockSchedule.h"
#include "targets/opencl/select/AttentionKernels.h"
#include "targets/opencl/select/KernelParameters.h"
#include "targets/opencl/select/TensorCores.h"

using namespace mlir;

namespace castnn::opencl {

bool isGemm(Operation *op) {
  if (isa_and_present<BlockGemmAttr>(graph::scheduleOf(op)))
    return false;
  return graph::algorithmOf(op) == Algorithm::Direct || isWinograd(graph::algorithmOf(op));
}

StringRef obstacleToAlgorithm(Operation *op) {
  auto producer = dyn_cast<graph::ProducerOp>(op);
  switch (const Algorithm algorithm = graph::algorithmOf(op)) {
  case Algorithm::Plain:
  case Algorithm::WorkGroup: return "";
  case Algorithm::Depthwise:
  case Algorithm::Window: return obstacleToWindow(producer);
  case Algorithm::Direct: return obstacleToGemm(producer);
  case Algorithm::WinogradF2x3:
  case Algorithm::WinogradF4x3:
    if (const StringRef obstacle = obstacleToGemm(producer); !obstacle.empty())
      return obstacle;
    return obstacleToWinograd(layerOf(producer), winogradTileOf(algorithm),
                              DeviceProfile::unlimited());
  case Algorithm::Attention:
    return producer.getComputedType().isF32() && !hasEmptyOperand(op)
               ? ""
               : "an operand is empty, or the sums are not fp32";
  default: return "OpenCL has no such kernel";
  }
}

static BlockGemmAttr toAttr(MLIRContext *context, const BlockSchedule &schedule) {
  return BlockGemmAttr::get(context, schedule.rows, schedule.columns, schedule.itemRows,
                            schedule.slices, schedule.splits, schedule.roundsToInt8);
}

static std::optional<BlockSchedule> blockScheduleOf(graph::ProducerOp op, const Layer &layer,
                                                    const DeviceProfile &profile) {
  if (layer.blockRun == 0)
    return std::nullopt;
  return blockScheduleFor(gemmShapeOf(layer.typical(), 0), layer.blockRun,
                          compressedAttrOf(op->getOperand(1)).getInt8Activations(), profile);
}

static void setSchedule(Operation *op, Attribute schedule, StringRef name) {
  op->setAttr(graph::scheduleAttrName, schedule);
  op->setAttr(graph::scheduleNameAttrName, StringAttr::get(op->getContext(), name));
}

std::vector<MmaSchedule> Selector::mmaSchedulesOf(graph::ProducerOp op) const {
  const std::optional<MmaInput> input = bestInputOf(op);
  return input ? opencl::mmaSchedulesOf(mmaLayerOf(op, *input), profile, tuning)
               : std::vector<MmaSchedule>();
}

Attribute Selector::gemmScheduleOf(graph::ProducerOp op, const Variant &variant) const {
  const auto &[tile, splits] = variant.schedule;
  const bool isDirect = variant.winogradTile == 0;
  MmaAttr mma, wgmma;
  const std::vector<MmaSchedule> schedules = mmaSchedulesOf(op);
  if (const std::optional<MmaInput> input = bestInputOf(op);
      input && isDirect && !schedules.empty()) {
    if (schedules.front().tile.inWarpgroups)
      wgmma = toAttr(op.getContext(), *input, schedules.front());
    // Not all devices with tensor cores have warpgroups, so the best without them comes too.
    const auto inWarps = llvm::find_if(schedules, [](auto &s) { return !s.tile.inWarpgroups; });
    if (inWarps != schedules.end())
      mma = toAttr(op.getContext(), *input, *inWarps);
  }
  // A layer with few results waits for its weights, not for its products.
  const GemmShape shape = layerOf(op).typical().gemm;
  const bool inFp16 = isDirect && mayMultiply(op, MmaInput::F16) &&
                      hasRightPacks(op, MmaInput::F16) && shape.rows >= mmaRows &&
                      shape.batch * shape.rows * shape.columns >= vectorLanes * profile.busyItems();
  return GemmAttr::get(op.getContext(), tile.rows, tile.columns, tile.depth, tile.itemRows,
                       tile.itemColumns, tile.slices, tile.staging, tile.transposes, splits, inFp16,
                       mma, wgmma);
}

const std::string *Selector::tunedVariantOf(const Layer &layer) const {
  const auto entry = tuning.variants.find(layer.key());
  return entry == tuning.variants.end() ? nullptr : &entry->second;
}

StringRef Selector::objectionTo(int64_t winogradTile, const Layer &layer) const {
  auto isAskedFor = [&](int64_t tile) {
    return request.asksFor(algorithmWith(tile)) &&
           (tile == 0 || obstacleToWinograd(layer, tile, profile).empty());
  };
  if (isAskedFor(winogradTile))
    return "";
  if (llvm::any_of(winogradTiles, isAskedFor))
    return "another algorithm was asked for";
  if (winogradTile == 0)
    return "";
  if (smallWeights && !layer.hasCompressedFilter)
    return "it would make the weights on the device larger";
  const std::string *tuned = tunedVariantOf(layer);
  if (layer.isSmall() && !(tuned && tuned->starts_with(nameOf(algorithmWith(winogradTile)))))
    return "the layer is too small to trade accuracy for speed";
  return "";
}

std::vector<Variant> Selector::variantsOf(const Layer &layer) const {
  std::vector<Variant> variants = rankVariants(layer, profile);
  for (const int64_t tile : winogradTiles)
    if (!objectionTo(tile, layer).empty())
      llvm::erase_if(variants, [&](const Variant &v) { return v.winogradTile == tile; });
  tuning.putFirst(layer.key(), variants);
  return variants;
}

void Selector::selectGemm(graph::ProducerOp op, std::vector<Rejection> rejected) const {
  if (const StringRef obstacle = obstacleToGemm(op); !obstacle.empty()) {
    rejected.emplace_back(nameOf(Algorithm::Direct), obstacle);
    return recordSelection(op, Algorithm::Plain, rejected);
  }
  const Layer layer = layerOf(op);
  if (const std::optional<BlockSchedule> blocks = blockScheduleOf(op, layer, profile)) {
    recordSelection(op, Algorithm::Direct, rejected);
    return setSchedule(op, toAttr(op.getContext(), *blocks), blocks->name());
  }
  const std::vector<Variant> variants = variantsOf(layer);
  const std::vector<MmaSchedule> onCores = mmaSchedulesOf(op);
  const auto direct = llvm::find_if(variants, [](auto &v) { return v.winogradTile == 0; });
  const bool takesCores = !onCores.empty() && direct != variants.end();
  const Variant &best = takesCores ? *direct : variants.front();
  for (const int64_t tile : winogradTiles) {
    if (tile == best.winogradTile || !isa<graph::ConvOp>(*op))
      continue;
    const auto rival = llvm::find_if(variants, [&](auto &v) { return v.winogradTile == tile; });
    std::string reason = tile ? obstacleToWinograd(layer, tile, profile).str() : "";
    if (rival != variants.end() && takesCores)
      reason = "tensor cores are faster";
    else if (rival != variants.end())
      reason = rival->microseconds < best.microseconds
                   ? "the tuning record has another"
                   : llvm::formatv("estimated at {0:f1} us, against {1:f1}", rival->microseconds,
                                   best.microseconds)
                         .str();
    rejected.emplace_back(nameOf(algorithmWith(tile)),
                          reason.empty() ? objectionTo(tile, layer) : reason);
  }
  recordSelection(op, algorithmWith(best.winogradTile), rejected);
  setSchedule(op, gemmScheduleOf(op, best),
              takesCores ? onCores.front().name() : best.schedule.name());
}

bool Selector::prefersGemm(graph::ConvOp conv) const {
  const auto groups = static_cast<int64_t>(conv.getGroups());
  // Asking for `direct`, to turn Winograd off, should not cost a depthwise layer its kernel.
  const bool isAskedFor =
      request.is(Algorithm::Direct) && conv.getType().getShape().back() > groups;
  return !request.is(Algorithm::Depthwise) && (groups == 1 || isAskedFor);
}

static void lowerPrecision(func::FuncOp model, Precision precision, const DeviceProfile &profile) {
  const Type half = halfTypeFor(precision, model.getContext());
  if (!half)
    return;
  roundWeights(model, half);
  // The scores before a softmax may hold a mask's huge numbers, and norms need their inputs'
  // digits.
  roundActivations(model, half, [&](OpOperand &operand) {
    // A shortcut between convolutions, as in a ResNet.
    if (auto read = dyn_cast<graph::ReadOp>(operand.getOwner()))
      return isa<graph::ConvOp>(read->getParentOp()) &&
                     graph::rootOf(operand.get()).getDefiningOp<graph::ConvOp>()
                 ? HalfOperand::Wanted
                 : HalfOperand::Accepted;
    auto attention = dyn_cast<graph::AttentionOp>(operand.getOwner());
    const bool widens =
        attention ? mmaTileOf(attention, profile).has_value()
                  : isa<graph::ConvOp, graph::MatMulOp, graph::PoolOp>(operand.getOwner());
    return widens ? HalfOperand::Wanted : HalfOperand::Refused;
  });
}

void Selector::select(func::FuncOp model, Precision precision) const {
  joinSurplusTensors(model, profile.maxPointers());
  lowerPrecision(model, precision, profile);
  model.walk([&](graph::ProducerOp op) {
    if (isHeavyOp(op))
      selectAlgorithm(op);
  });
  fusePrologues(model, profile, tuning);
  // The pass that gives default schedules leaves a group's layers alone.
  model.walk([&](graph::ProducerOp op) {
    if (graph::groupOf(op) && !graph::scheduleOf(op))
      op->setAttr(graph::scheduleAttrName, scheduleFor(op));
  });
}

void Selector::selectAttention(graph::AttentionOp op) const {
  if (mmaTileOf(op, profile))
    return recordSelection(op, Algorithm::Attention);
  const Box result = graph::boxOf(op), scores = result.dropBack(1) + graph::limitsOf(op);
  const std::array boxesOfParts = {scores, scores, result};
  size_t next = 0;
  castnn::selectAttention(op, obstacleToAttentionKernels(op, profile), [&](Operation *part) {
    graph::setBox(part, boxesOfParts[next++]);
    selectAlgorithm(part);
  });
}

/// The same generators serve quantised layers, with integer accumulators.
void Selector::selectAlgorithm(Operation *op) const {
  if (auto attention = dyn_cast<graph::AttentionOp>(op))
    return selectAttention(attention);
  auto producer = cast<graph::ProducerOp>(op);
  if (auto softmax = dyn_cast<graph::SoftmaxOp>(op); softmax && logarithmOf(softmax))
    return recordSelection(op, Algorithm::Plain,
                           Rejection(nameOf(Algorithm::WorkGroup), "it is a log-softmax"));
  if (isa<graph::SoftmaxOp, graph::NormOp>(op))
    return recordSelection(op, Algorithm::WorkGroup);
  if (isa<graph::TreesOp>(op) || (isa<graph::ConvOp>(op) && request.is(Algorithm::Plain)))
    return recordSelection(op, Algorithm::Plain);
  if (isa<graph::MatMulOp>(op))
    return selectGemm(producer, {});
  const Algorithm window = isa<graph::PoolOp>(op) ? Algorithm::Window : Algorithm::Depthwise;
  StringRef obstacle = obstacleToWindow(producer);
  if (auto conv = dyn_cast<graph::ConvOp>(op); conv && obstacle.empty() && prefersGemm(conv))
    obstacle = "a GEMM shares each input among the outputs of its group";
  if (obstacle.empty())
    recordSelection(op, window);
  else if (isa<graph::PoolOp>(op))
    recordSelection(op, Algorithm::Plain, Rejection(nameOf(window), obstacle));
  else
    selectGemm(producer, {Rejection(nameOf(window), obstacle)});
}

static WindowSchedule windowScheduleOf(graph::ProducerOp op, const DeviceProfile &profile) {
  const Box result = graph::boxOf(op);
  const int64_t items = typicalOf(result.count()) / windowLanesOf(op).count;
  const int64_t line = std::max<int64_t>(typicalOf(result.size(-2)), 1);
  // Such a window is bound by its loads, of which longer runs share more. They need the registers.
  constexpr int64_t leastRegisters = 192;
  if (canUnroll(op) && items >= 4 * profile.busyItems() && profile.registers >= leastRegisters)
    return {.run = ceilDiv(line, ceilDiv(line, WindowSchedule::longestRun)), .unrolls = true};
  // With so few results, a work-item would wait for the loads of one line after another.
  const bool sharesLines = items < 2 * profile.busyItems() && canShareLines(op) &&
                           profile.maxGroupSize >= Teams::largestGroup && profile.localBytes > 0;
  return {windowRunFor(items, line, GroupLimits::of(profile)), sharesLines};
}

Attribute Selector::scheduleFor(Operation *op) const {
  MLIRContext *context = op->getContext();
  auto producer = cast<graph::ProducerOp>(op);
  const Box result = graph::boxOf(op);
  const Algorithm algorithm = graph::algorithmOf(op);
  if (isSlidingWindow(algorithm)) {
    const WindowSchedule window = windowScheduleOf(producer, profile);
    return WindowAttr::get(context, window.run, window.sharesLines, window.unrolls);
  }
  if (algorithm == Algorithm::WorkGroup) {
    auto norm = dyn_cast<graph::NormOp>(op);
    const Teams teams = (norm && hasVectorRows(norm) ? teamsToHold : teamsFor)(
        {typicalOf(result.dropBack(1).count()), typicalOf(result.size(-1)), /*isContiguous=*/true},
        GroupLimits::of(profile));
    return RowsAttr::get(context, teams.members, teams.teams);
  }
  if (algorithm == Algorithm::Attention)
    return attentionScheduleFor(cast<graph::AttentionOp>(op), profile);
  if (!isGemm(op))
    return nullptr;
  const Layer layer = layerOf(producer);
  if (const std::optional<BlockSchedule> blocks = blockScheduleOf(producer, layer, profile))
    return toAttr(context, *blocks);
  for (const Variant &variant : rankVariants(layer, profile))
    if (algorithmWith(variant.winogradTile) == algorithm)
      return gemmScheduleOf(producer, variant);
  return nullptr;
}

} // namespace castnn::opencl
