// Says where the rows, terms and columns of a GEMM lie in the operands of a conv or a matmul.
#include "targets/opencl/generate/GemmLayer.h"

#include "compiler/rewrite/Graph.h"
#include "targets/opencl/generate/BlockGemm.h"
#include "targets/opencl/generate/MmaLayers.h"
#include "targets/opencl/generate/PackedInt8.h"
#include "targets/opencl/generate/Winograd.h"

using namespace mlir;

namespace castnn::opencl {

GemmLayer::GemmLayer(PlanBuilder &plan, graph::ProducerOp op)
    : plan(plan), op(op), conv(dyn_cast<graph::ConvOp>(*op)), left(op->getOperand(0)),
      right(op->getOperand(1)), layer(layerOf(op)), live(liveGemmOf(op, layer.gemm)),
      accumulatorType(accumulatorTypeFor(op.getComputedType())),
      firstBlock(plan.steps().getInsertionBlock()) {}

Weights GemmLayer::packEarly(function_ref<HostTensor()> makeTensor) {
  const OpBuilder::InsertionGuard guard(plan.steps());
  plan.steps().setInsertionPointToStart(firstBlock);
  return {plan, makeTensor()};
}

Indices GemmLayer::rightIndices(const Index &batch, const Index &term, const Index &column) const {
  const ArrayRef<int64_t> shape = graph::shapeOf(right);
  if (conv) {
    Indices at = {batch * layer.gemm.columns + column};
    at.append(delinearize(term, shape.drop_front()));
    return at;
  }
  Indices at = delinearize(batch, shape.take_front(batchRank(right)));
  at.resize(shape.size() - 2, 0);
  at.append({term, column});
  return at;
}

Indices GemmLayer::resultIndices(const Index &batch, const Index &row, const Index &column) const {
  const ArrayRef<int64_t> shape = op.getTensorType().getShape();
  const size_t rank = conv ? 0 : batchRank(right);
  Indices at = delinearize(conv ? 0 : batch, shape.take_front(rank));
  at.append(delinearize(row, shape.drop_front(rank).drop_back()));
  at.push_back(conv ? batch * layer.gemm.columns + column : column);
  return at;
}

std::pair<Indices, Val> GemmLayer::locateLeft(KernelBuilder &k, const Index &batch,
                                              const Index &row, const Index &first) const {
  Indices at = resultIndices(batch, row, 0);
  Val inside = k.boolean(true);
  if (!conv) {
    at.back() = first;
    return {at, inside};
  }
  const ArrayRef<int64_t> filter = graph::shapeOf(right).drop_front();
  const Indices tap = delinearize(first, filter);
  const Indices inputSizes = k.sizesOf(graph::limitsOf(op));
  for (size_t dim = 0; dim + 1 < filter.size(); ++dim) {
    Index &position = at[dim + 1];
    position = position * conv.getStrides()[dim] + tap[dim] * conv.getDilations()[dim] -
               conv.getPads()[dim];
    inside = inside & k.inRange(position, inputSizes[dim]);
  }
  at.back() = batch * filter.back() + tap.back();
  return {at, inside};
}

Val GemmLayer::loadLeft(KernelBuilder &k, const Index &batch, const Index &row, const Index &term,
                        Lanes lanes) const {
  const IntegerAttr zeroPoint = graph::zeroPointOf(op);
  const auto [at, inside] = locateLeft(k, batch, row, layer.packsInt8 ? term * int8PerPack : term);
  auto elementAt = [&](const Index &further) {
    Indices moved = at;
    moved.back() += further;
    return k.at(left, moved);
  };
  auto load = [&] {
    return layer.packsInt8 ? loadInt8Packs(zeroPoint, elementAt, lanes)
                           : loadInput(op, elementAt(lanes.index()), accumulatorType, lanes);
  };
  const Val padding = layer.packsInt8 ? paddingPack(k, zeroPoint) : k.integer(0, accumulatorType);
  return loadIf(inside, load, broadcast(padding, lanes.width));
}

RightLoader GemmLayer::rightLoader(KernelBuilder &k, const Part &part) const {
  const Lanes lanes = wholeVector;
  if (part.compressed)
    return [compressed = part.compressed->in(k)](const Index &batch, const Index &term,
                                                 const Index &column) {
      return compressed.load(batch, term, column);
    };
  if (part.weights)
    return [=, this, packed = part.weights.bind(k)](const Index &batch, const Index &term,
                                                    const Index &column) {
      return loadAs(packed({batch, term, column + lanes.index()}), accumulatorType, lanes);
    };
  return [=, this, &k](const Index &batch, const Index &term, const Index &column) {
    auto at = [&](const Index &j) { return k.at(right, rightIndices(batch, term, j)); };
    if (part.columns % vectorLanes == 0)
      return loadAs(at(column + lanes.index()), accumulatorType, lanes);
    Vals values;
    for (int64_t lane = 0; lane < vectorLanes; ++lane)
      values.push_back(loadAs(at(k.min(column + lane, part.columns - 1)), accumulatorType));
    return vectorOf(values);
  };
}

PackLocator GemmLayer::rightLocator(KernelBuilder &k, const Part &part, MmaInput input) const {
  const Val always = k.boolean(true);
  if (part.compressed)
    return [=, compressed = part.compressed->in(k)](const Index &batch, const Index &pack,
                                                    const Index &column) {
      return PackAddress{compressed.codeAt(batch, pack * termsPerPack(input), column), always};
    };
  if (part.weights)
    return [=, packed = part.weights.bind(k)](const Index &batch, const Index &pack,
                                              const Index &column) {
      return PackAddress{packed({batch, pack, column}), always};
    };
  return [=, this, &k](const Index &batch, const Index &term, const Index &column) {
    return PackAddress{k.at(right, rightIndices(batch, term, column)), always};
  };
}

SizeExpr GemmLayer::liveColumnsOf(const Part &part) const {
  return clamp(live.columns - part.first, 0, part.columns);
}

const std::vector<GemmLayer::Part> &GemmLayer::directParts() {
  if (!parts.empty())
    return parts;
  const GemmShape &shape = layer.gemm;
  if (!isPacked(right, shape))
    return parts = {{0, shape.columns}};
  const int64_t width = layer.partColumns ? layer.partColumns : shape.columns;
  for (int64_t first = 0; first < shape.columns; first += width) {
    const int64_t columns = std::min(width, shape.columns - first);
    auto indices = [&](const Index &batch, const Index &term, const Index &column) {
      return rightIndices(batch, term, column + first);
    };
    Part &part = parts.emplace_back(Part{first, columns});
    const PanelLayout layout = {shape.batch, shape.depth, columns, roundUp(columns, vectorLanes)};
    if (compressedAttrOf(right)) {
      part.compressed.emplace(right, layout, indices, wholeVector,
                              /*pairsFp16=*/graph::targetOf(op).getPrecision() == Precision::Fp16);
    } else if (layer.packsInt8) {
      const PackedInt8Weights packed(
          pack({right, shape.batch, shape.depth * int8PerPack, columns, indices}),
          graph::zeroPointOf(op));
      part.weights = packEarly([&] { return packed.packs; });
      part.corrections = packEarly([&] { return packed.corrections; });
    } else {
      part.weights =
          packEarly([&] { return pack({right, shape.batch, shape.depth, columns, indices}); });
    }
  }
  return parts;
}

Gemm GemmLayer::gemmOf(const Part &part) const {
  Gemm gemm{op->getName().stripDialect(), layer.gemm, live, accumulatorType};
  gemm.shape.columns = part.columns;
  gemm.live.columns = liveColumnsOf(part);
  gemm.packsInt8 = layer.packsInt8;
  gemm.left = [this](KernelBuilder &k) {
    return [this, &k](const Index &batch, const Index &row, const Index &term, Lanes lanes) {
      return loadLeft(k, batch, row, term, lanes);
    };
  };
  gemm.right = [this, &part](KernelBuilder &k) { return rightLoader(k, part); };
  gemm.result = [this, &part](KernelBuilder &k) {
    return [this, &part, &k](ArrayRef<Accumulators> all) {
      writeResults(k, part, corrected(k, part, all));
    };
  };
  return gemm;
}

static bool hasDenseRows(Value tensor) {
  return !isConstantTensor(tensor) && stridesOf(tensor).back() == 1;
}

Gemm GemmLayer::gemmInPacks(const Part &part, MmaInput input) const {
  Gemm gemm = gemmOf(part);
  if (hasLeftPacks(op, input) && hasDenseRows(left)) {
    const int64_t perPack = layer.packsInt8 ? int8PerPack : termsPerPack(input);
    gemm.hasUnsignedPacks = layer.packsInt8 && graph::zeroPointOf(op).getAPSInt().isUnsigned();
    gemm.leftPacks = [=, this](KernelBuilder &k) {
      return [=, this, &k](const Index &batch, const Index &row, const Index &pack) {
        const auto [at, inside] = locateLeft(k, batch, row, pack * perPack);
        return PackAddress{k.at(left, at), inside};
      };
    };
  }
  if (hasRightPacks(op, input) && (part.compressed || part.weights || hasDenseRows(right)))
    gemm.rightPacks = [=, this, &part](KernelBuilder &k) { return rightLocator(k, part, input); };
  return gemm;
}

void GemmLayer::add(const MmaLayer &onCores, const MmaSchedule &schedule,
                    PrologueEmitter prologue) {
  for (const Part &part : directParts()) {
    Gemm gemm = gemmInPacks(part, onCores.input);
    gemm.result = [&](KernelBuilder &k) {
      return
          [&](ArrayRef<Accumulators> all) { writeWarpResults(k, part, corrected(k, part, all)); };
    };
    // Few such groups share a compute unit, so little else hides the wait for a shortcut.
    if (schedule.tile.inWarpgroups)
      gemm.prefetch = [&](KernelBuilder &k, TileGroup &group) {
        prefetchShortcuts(k, part, group);
      };
    constexpr int64_t longestNearStride = 4;
    gemm.hasNearRows = conv && !layer.gemm.loadsVectors && !conv.getStrides().empty() &&
                       conv.getStrides().back() <= longestNearStride;
    if (gemm.live.columns.max() > 0)
      addMmaGemm(plan, op, gemm, onCores, schedule, prologue);
  }
}

void GemmLayer::addInFp16(bool usesLocalMemory) {
  for (const Part &part : directParts())
    if (liveColumnsOf(part).max() > 0)
      addHalfGemm(plan, op, gemmInPacks(part, MmaInput::F16), usesLocalMemory);
}

void GemmLayer::add(const Variant &variant, bool withFallbacks) {
  std::vector<Tile> tiles = {variant.schedule.tile};
  if (withFallbacks)
    llvm::append_range(tiles, fallbacksOf(variant.schedule.tile));
  if (variant.winogradTile) {
    if (!winogradTaps && !layer.hasCompressedFilter)
      winogradTaps = packEarly([&] { return packTaps(conv); });
    return addWinograd(plan, conv, winogradTaps, variant, tiles);
  }
  for (const Part &part : directParts())
    if (liveColumnsOf(part).max() > 0)
      addGemm(plan, op, gemmOf(part), tiles, variant.schedule.splits);
}

void GemmLayer::add(const BlockSchedule &schedule) {
  const int64_t run = layer.blockRun;
  std::vector<Tile> tiles = {schedule.tile(run)};
  if (BlockSchedule alone = schedule; std::exchange(alone.slices, 1) > 1)
    tiles.push_back(alone.tile(run));
  const Part &first = directParts().front();
  std::optional<RoundedRows> rounded;
  if (schedule.roundsToInt8)
    rounded.emplace(plan, op, gemmOf(first), *first.compressed, run);
  for (const Part &part : directParts()) {
    Gemm gemm = gemmOf(part);
    gemm.runs = [&](KernelBuilder &k) {
      return rounded ? rounded->accumulate(k, *part.compressed)
                     : accumulateExactly(k, gemm, *part.compressed, run);
    };
    if (gemm.live.columns.max() > 0)
      addGemm(plan, op, gemm, tiles, schedule.splits);
  }
}

} // namespace castnn::opencl
