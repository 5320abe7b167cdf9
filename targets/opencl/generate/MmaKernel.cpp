// Each work-group computes one tile. Each warp loads its part of the right operand a step ahead. It
// does the same with the left one, unless that comes through local memory; see `MmaTile`.
#include "targets/opencl/generate/MmaKernel.h"

#include "targets/opencl/generate/LeftRing.h"
#include "targets/opencl/generate/WarpTile.h"
#include "targets/opencl/generate/WarpgroupKernel.h"

using namespace mlir;

namespace castnn::opencl {
namespace {

constexpr int64_t lanes = vectorLanes;

class MmaKernel {
public:
  MmaKernel(KernelBuilder &k, const Gemm &gemm, const MmaLayer &layer, const MmaTile &tile,
            GemmOperands &operands, TileGroup &group, bool isWide)
      : k(k), layer(layer), tile(tile), operands(operands), group(group),
        warp(k, layer.input, tile.warpRows, tile.warpColumns, isWide, group.item),
        instructions(tile.depth / tile.slices / mmaDepth),
        loadsLeft(!tile.stages && !layer.prologue) {
    const Indices at =
        delinearize(group.item / warpSize, {tile.slices, tile.warpsDown(), tile.warpsAcross()});
    slice = named(k, at[0], "slice");
    firstRow = named(k, at[1], "down") * tile.warpRows;
    firstColumn = named(k, at[2], "across") * tile.warpColumns;
    if (const int64_t packs = tile.localPacks(layer))
      shared = k.array("shared", k.ir().getI32Type(), packs, localSpace);
    if (tile.stages)
      ring.emplace(k, gemm, tile, operands, group, shared);
  }

  void emit(PrologueEmitter prologue, const AccumulatorWriter &writer) {
    if (ring)
      ring->fill();
    Vals state = warp.zeros();
    const size_t accumulatorCount = state.size();
    state.append(fetch(0));
    if (prologue)
      computeLeft(prologue);
    state = k.loop({"k", 0, group.steps}, state, [&](const Index &step, Vals carried) {
      const MutableArrayRef<Val> all(carried);
      addStep(step, all.take_front(accumulatorCount), all.drop_front(accumulatorCount));
      return carried;
    });
    const SmallVector<Accumulators> results =
        warp.unpack(ArrayRef(state).take_front(accumulatorCount), firstRow, firstColumn);
    if (tile.slices > 1 && !loadsLeft)
      barrier(k);
    group.write(results, shared, slice, writer);
  }

private:
  Index sliceStart() const { return slice * instructions * mmaDepth; }

  /// Within a step, the first or the second pack that this lane gives to an instruction. Any order
  /// will do that both operands share, so it follows from how the left one is loaded.
  Index packOf(int64_t instruction, int64_t which) const {
    if (!loadsLeft)
      return sliceStart() + instruction * mmaDepth + which * WarpTile::members + warp.member;
    return sliceStart() + instruction / 2 * 2 * mmaDepth + warp.member * lanes +
           instruction % 2 * 2 + which;
  }

  /// The right packs of each instruction, and then any left ones, which serve two.
  Vals fetch(const Index &step) {
    const Index first = group.firstTerm(step);
    Vals packs;
    for (int64_t instruction = 0; instruction < instructions; ++instruction)
      for (int64_t block = 0; block < warp.blocks(); ++block)
        for (const int64_t which : {0, 1}) {
          const Index column = group.clampColumn(firstColumn + warp.loadedColumn(block));
          packs.push_back(operands
                              .right(group.batchPosition, first + packOf(instruction, which),
                                     column,
                                     /*isAhead=*/tile.stages > 0)
                              .named("next_right"));
        }
    for (int64_t instruction = 0; instruction < instructions && loadsLeft; instruction += 2)
      for (int64_t row = 0; row < tile.warpRows; row += WarpTile::quads)
        packs.push_back(operands
                            .left(group.batchPosition, group.clampRow(firstRow + warp.quad + row),
                                  first + packOf(instruction, 0))
                            .named("next_left"));
    return packs;
  }

  void computeLeft(PrologueEmitter prologue) {
    const int64_t depth = layer.bound.depth, stride = tile.prologueStride(depth);
    if (const int64_t padding = roundUp(depth, tile.depth) - depth)
      k.loop({"padding", group.item, tile.rows * padding, tile.groupSize()}, [&](const Index &at) {
        (shared + (at / padding * stride + depth + at % padding))
            .store(k.integer(0, shared.elementType()));
      });
    prologue(k, group, [&](const Index &row, const Index &first, Val terms) {
      const Pointer to = shared + (row * stride + first / termsPerPack(layer.input));
      const Val packs = packsAlong(layer.input, terms);
      if (is16Bit(layer.input))
        storePacked(to, packs);
      else
        to.storeVector(packs, wholeVector);
    });
    barrier(k);
  }

  Vals leftsFromLocal(const Index &step, int64_t instruction) {
    Vals lefts = warp.loadLefts([&](const Index &row, const Index &half) {
      const Index vector = (sliceStart() + instruction * mmaDepth) / lanes + half;
      return ring ? ring->at(step, firstRow + row, vector)
                  : shared + ((firstRow + row) * tile.prologueStride(layer.bound.depth) +
                              step * tile.depth + vector * lanes);
    });
    for (Val &packs : lefts)
      packs = operands.fromCopy(packs);
    return lefts;
  }

  /// `fetched` is what `fetch` gave, and is replaced by the next step's.
  void addStep(const Index &step, MutableArrayRef<Val> accumulators, MutableArrayRef<Val> fetched) {
    const int64_t rightCount = 2 * warp.blocks(), leftCount = tile.warpRows / WarpTile::quads;
    Vals rights(fetched.take_front(instructions * rightCount));
    const Vals rows(fetched.drop_front(rights.size()));
    for (Val &packs : rights)
      packs = rounded(layer.input, packs);
    if (group.steps.max() > 1)
      llvm::copy(fetch(k.min(step + 1, group.steps - 1)), fetched.begin());
    if (ring)
      ring->enter(step);
    for (int64_t instruction = 0; instruction < instructions; ++instruction) {
      Vals lefts = loadsLeft ? Vals() : leftsFromLocal(step, instruction);
      for (int64_t row = 0; row < leftCount && loadsLeft; row += 2) {
        const Val *pair = &rows[instruction / 2 * leftCount + row];
        lefts.push_back(leftFragment(pair[0], pair[1], instruction % 2));
      }
      for (Val &packs : lefts)
        packs = rounded(layer.input, packs);
      warp.multiply(lefts, ArrayRef(rights).slice(instruction * rightCount, rightCount),
                    accumulators);
    }
  }

  KernelBuilder &k;
  const MmaLayer &layer;
  const MmaTile &tile;
  GemmOperands &operands;
  TileGroup &group;
  const WarpTile warp;
  /// Along the depth, for each warp and step.
  const int64_t instructions;
  /// Each warp loads its own left operand from global memory.
  const bool loadsLeft;
  Index slice, firstRow, firstColumn;
  Pointer shared;
  std::optional<LeftRing> ring;
};

} // namespace

void addMmaGemm(PlanBuilder &plan, Operation *op, const Gemm &gemm, const MmaLayer &layer,
                const MmaSchedule &schedule, PrologueEmitter prologue) {
  const MmaTile &tile = schedule.tile;
  addSplit(plan, op, gemm, schedule.splits, [&](const Gemm &part) {
    KernelBuilder k(plan, op, (part.kind + (tile.inWarpgroups ? "_wgmma" : "_mma")).str());
    GemmOperands operands(k, part, layer.input, static_cast<bool>(prologue));
    const AccumulatorWriter writer = part.result(k);
    TileGroup group(
        k, part,
        {tile.rows, tile.columns, tile.depth, tile.slices, tile.groupSize(), schedule.splits},
        operands.liveDepth());
    launchGroups(k, group.count(), tile.groupSize(), [&](const Index &number, const Index &item) {
      group.locate(number, item);
      if (part.prefetch)
        part.prefetch(k, group);
      const bool isWide = layer.resultBytes < accumulatorBytes && schedule.splits == 1;
      if (tile.inWarpgroups)
        group.write(multiplyInWarpgroups(k, part, layer, tile, operands, group, isWide), {}, 0,
                    writer);
      else
        MmaKernel(k, part, layer, tile, operands, group, isWide).emit(prologue, writer);
      if (layer.input != MmaInput::Int8)
        allowApproximations(k);
    });
  });
}

} // namespace castnn::opencl
