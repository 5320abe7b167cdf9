#include "targets/opencl/GenerateOp.h"

#include "compiler/select/AttentionSelection.h"
#include "compiler/support/Errors.h"
#include "dialects/opencl/OpenCLAttributes.h"
#include "targets/opencl/generate/GemmLayer.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/MmaLayers.h"
#include "targets/opencl/generate/Prologues.h"
#include "targets/opencl/select/OpenCLSelection.h"

using namespace mlir;
using namespace castnn::graph;
using llvm::Error;

namespace castnn::opencl {

static llvm::Expected<Variant> readVariant(GemmAttr attr, ProducerOp op) {
  const Variant variant{
      winogradTileOf(algorithmOf(op)),
      {{attr.getRows(), attr.getColumns(), attr.getDepth(), attr.getItemRows(),
        attr.getItemColumns(), attr.getSlices(), attr.getStaging(), attr.getTransposes()},
       attr.getSplits()}};
  if (!llvm::is_contained(tileMenu(), variant.schedule.tile))
    return makeError("{0} is none of the tiles {1}", variant.schedule.tile.name(),
                     llvm::join(llvm::map_to_vector(tileMenu(), std::mem_fn(&Tile::name)), ", "));
  const StringRef obstacle = obstacleTo(
      variant.schedule, gemmShapeOf(layerOf(op), variant.winogradTile), DeviceProfile::unlimited());
  if (!obstacle.empty())
    return makeError("{0}", obstacle);
  return variant;
}

static Error checkInput(ProducerOp op, MmaInput input) {
  if (!mayMultiply(op, input))
    return makeError("its precision or its types do not allow {0}", nameOf(input));
  return Error::success();
}

static llvm::Expected<MmaSchedule> readMmaSchedule(MmaAttr attr, const MmaLayer &layer,
                                                   bool inWarpgroups = false) {
  const MmaSchedule schedule{{attr.getRows(), attr.getColumns(), attr.getDepth(),
                              attr.getWarpRows(), attr.getWarpColumns(), attr.getSlices(),
                              attr.getStages(), inWarpgroups},
                             attr.getSplits()};
  auto name = [](const MmaTile &tile) { return MmaSchedule{tile}.name(); };
  if (!llvm::is_contained(mmaTileMenu(), schedule.tile))
    return makeError("{0} is none of the tiles {1}", name(schedule.tile),
                     llvm::join(llvm::map_to_vector(mmaTileMenu(), name), ", "));
  if (const StringRef obstacle = obstacleTo(schedule, layer, DeviceProfile::unlimited());
      !obstacle.empty())
    return makeError("{0}", obstacle);
  return schedule;
}

static Error generateGemm(ProducerOp op, GemmAttr attr, PlanBuilder &plan) {
  const Variant variant = TRY(readVariant(attr, op));
  if (variant.winogradTile && (attr.getWgmma() || attr.getMma() || attr.getFp16()))
    return makeError("wgmma, mma and fp16 are for the algorithm direct");
  GemmLayer generator(plan, op);
  SmallVector<std::function<void()>> alternatives;
  for (const bool inWarpgroups : {true, false}) {
    const MmaAttr mma = inWarpgroups ? attr.getWgmma() : attr.getMma();
    if (!mma)
      continue;
    TRY(checkInput(op, mma.getInput()));
    const MmaLayer layer = mmaLayerOf(op, mma.getInput());
    const MmaSchedule schedule = TRY(readMmaSchedule(mma, layer, inWarpgroups));
    alternatives.emplace_back([=, &generator] { generator.add(layer, schedule); });
  }
  if (attr.getFp16()) {
    TRY(checkInput(op, MmaInput::F16));
    alternatives.emplace_back([&] { generator.addInFp16(variant.schedule.tile.cooperates()); });
  }
  alternatives.emplace_back([&] { generator.add(variant, /*withFallbacks=*/true); });
  addChoice(plan, alternatives.size(), [&](size_t number) { alternatives[number](); });
  return Error::success();
}

static llvm::Expected<BlockSchedule> readBlockSchedule(BlockGemmAttr attr, ProducerOp op) {
  const BlockSchedule schedule{attr.getRows(),   attr.getColumns(), attr.getItemRows(),
                               attr.getSlices(), attr.getSplits(),  attr.getInt8()};
  if (layerOf(op).blockRun == 0)
    return makeError("it needs a matmul with weights in blocks of a multiple of 16 terms");
  if (schedule.roundsToInt8 && !compressedAttrOf(op->getOperand(1)).getInt8Activations())
    return makeError("the model does not allow int8 activations");
  if (const StringRef obstacle = obstacleTo(schedule); !obstacle.empty())
    return makeError("{0}", obstacle);
  return schedule;
}

static llvm::Expected<DecodingTile> readDecodingTile(DecodingAttr attr, AttentionOp op) {
  const DecodingTile tile{attr.getMembers(), attr.getTeams(), attr.getRows(), attr.getPartKeys(),
                          attr.getParts()};
  if (const StringRef obstacle = obstacleTo(tile, attentionShapeOf(op)); !obstacle.empty())
    return makeError("{0}", obstacle);
  return tile;
}

static llvm::Expected<std::optional<MmaAttentionTile>> readMmaTile(MmaAttentionAttr attr,
                                                                   AttentionOp op) {
  if (!attr)
    return std::nullopt;
  if (attr.getInput() != allowedInputOf(op))
    return makeError("its precision does not allow {0}", nameOf(attr.getInput()));
  const MmaAttentionTile tile{attr.getInput(), attr.getWarps(), attr.getRows(), attr.getKeys()};
  if (const StringRef obstacle = obstacleTo(tile, attentionShapeOf(op), DeviceProfile::unlimited());
      !obstacle.empty())
    return makeError("{0}", obstacle);
  return tile;
}

static Error generateScheduled(ProducerOp op, PlanBuilder &plan) {
  const Attribute schedule = scheduleOf(op);
  if (auto gemm = dyn_cast_if_present<GemmAttr>(schedule))
    return generateGemm(op, gemm, plan);
  if (auto blocks = dyn_cast_if_present<BlockGemmAttr>(schedule)) {
    GemmLayer(plan, op).add(TRY(readBlockSchedule(blocks, op)));
  } else if (auto window = dyn_cast_if_present<WindowAttr>(schedule)) {
    if (window.getRun() > WindowSchedule::longestRun)
      return makeError("run may be at most {0}", WindowSchedule::longestRun);
    if (window.getSharesLines() && !canShareLines(op))
      return makeError("shares_lines needs a convolution of over 25 taps, in 2 to 8 lines");
    if (window.getUnrolls() && (!canUnroll(op) || window.getSharesLines()))
      return makeError("unrolls needs a convolution of 26 to 49 taps with no stride or dilation, "
                       "and excludes shares_lines");
    addWindow(plan, op, {window.getRun(), window.getSharesLines(), window.getUnrolls()});
  } else if (auto rows = dyn_cast_if_present<RowsAttr>(schedule)) {
    if (rows.getMembers() * rows.getTeams() > Teams::largestGroup)
      return makeError("a group may have at most {0} work-items", Teams::largestGroup);
    addRowOperation(plan, op, {rows.getMembers(), rows.getTeams()});
  } else if (auto attention = dyn_cast_if_present<AttentionAttr>(schedule)) {
    const AttentionTile tile = {attention.getMembers(), attention.getTeams(), attention.getRows()};
    if (tile != wideAttentionTile && tile != narrowAttentionTile)
      return makeError("members, teams and rows must be 16, 8 and 4, or 8, 16 and 2");
    if (attention.getParts() > mostKeyParts)
      return makeError("there may be at most {0} parts", mostKeyParts);
    auto whole = cast<AttentionOp>(*op);
    addAttention(plan, whole, tile, attention.getParts(),
                 TRY(readMmaTile(attention.getMma(), whole)));
  } else if (auto decoding = dyn_cast_if_present<DecodingAttr>(schedule)) {
    auto whole = cast<AttentionOp>(*op);
    addFlashDecoding(plan, whole, TRY(readDecodingTile(decoding, whole)));
  } else {
    return makeError("it needs one of the opencl dialect, which castnn-schedule gives");
  }
  return Error::success();
}

static Error generateFused(DepthFirstOp group, PlanBuilder &plan) {
  auto attr = dyn_cast_if_present<PrologueAttr>(scheduleOf(group));
  const auto layers = llvm::to_vector(group.getLayers());
  if (!attr || layers.size() != 2 || !isGemm(layers[1]))
    return makeError("it needs an #opencl.prologue, and one layer before a GEMM");
  const ProducerOp producer = layers[0], gemm = layers[1];
  TRY(checkInput(gemm, attr.getMma().getInput()));
  const std::optional<MmaLayer> layer = mmaLayerAfter(producer, gemm, attr.getMma().getInput());
  if (!layer)
    return makeError("the first layer cannot be the GEMM's prologue");
  const MmaSchedule schedule = TRY(readMmaSchedule(attr.getMma(), *layer));
  auto addApart = [&]() -> Error {
    reserveResultOf(producer, plan);
    TRY(generateScheduled(producer, plan));
    return generateScheduled(gemm, plan);
  };
  // The copies that memory planning adds may need more of the producer than the GEMM does.
  if (!takesAllOf(producer, gemm))
    return addApart();
  GemmLayer generator(plan, gemm);
  Error result = Error::success();
  addChoice(plan, 2, [&](size_t alternative) {
    if (alternative == 0)
      addWithPrologue(plan, generator, producer, *layer, schedule);
    else
      result = joinErrors(std::move(result), addApart());
  });
  return result;
}

LogicalResult generateOp(Operation *op, PlanBuilder &plan) {
  if (const StringRef obstacle = obstacleToAlgorithm(op); !obstacle.empty())
    return op->emitOpError("cannot use ") << nameOf(algorithmOf(op)) << ": " << obstacle;
  if (auto group = dyn_cast<DepthFirstOp>(op)) {
    if (Error error = generateFused(group, plan))
      return op->emitOpError("has a wrong schedule: ") << toString(std::move(error));
    return success();
  }
  if (countOf(boxOf(op)).max() == 0)
    return success();
  if (llvm::isa<MapOp, RoutineOp>(op)) {
    addPlain(plan, op);
  } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
    auto device = dyn_cast_if_present<DeviceAttr>(targetOf(op).getDevice());
    if (!device)
      return op->emitOpError("needs an #opencl.device in the module's target");
    addReduction(plan, reduce,
                 {device.getMaxGroupSize(), device.getLocalBytes(), device.getBusyItems()});
  } else if (Error error = generateScheduled(cast<ProducerOp>(op), plan)) {
    return op->emitOpError("has a wrong schedule: ") << toString(std::move(error));
  }
  return success();
}

} // namespace castnn::opencl
