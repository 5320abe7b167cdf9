// Both operands pass through local memory. While the tensor cores work on one step, the work-items
// put the next step's right operand there, transposed, and start the loads for the later ones.
#include "targets/opencl/generate/WarpgroupKernel.h"

#include "targets/opencl/generate/LeftRing.h"
#include "targets/opencl/generate/WarpTile.h"

#include <map>

using namespace mlir;

namespace castnn::opencl {
namespace {

constexpr int64_t lanes = vectorLanes;

class WarpgroupKernel {
public:
  WarpgroupKernel(KernelBuilder &k, const Gemm &gemm, const MmaLayer &layer, const MmaTile &tile,
                  GemmOperands &operands, TileGroup &group, bool isWide)
      : k(k), input(layer.input), tile(tile), operands(operands), group(group),
        warp(k, input, tile.warpRows, tile.warpColumns, isWide, group.item),
        rights(k.array("shared", k.ir().getI32Type(), tile.localPacks(layer), localSpace)),
        lefts(k, gemm, tile, operands, group, rights + tile.rightPacks(layer.bound.depth)),
        copies(group.copiesOf(tile.depth / lanes, tile.columns / lanes)),
        firstRow(named(k, group.item / warpSize, "down") * tile.warpRows) {}

  SmallVector<Accumulators> emit() {
    const Vals first = fetch(0);
    lefts.fill();
    const Val zero = warp.zeros().front();
    const int64_t sumCount = tile.columns * mmaRows / warpSize;
    for (int64_t fragment = 0; fragment < warp.fragmentsDown(); ++fragment) {
      sums.push_back(k.array("sums", zero.elementType(), sumCount));
      for (int64_t sum = 0; sum < sumCount; sum += lanes)
        (sums.back() + sum).storeVector(zero, wholeVector);
    }
    k.loop({"k", 0, group.steps}, advance(0, first), [&](const Index &step, const Vals &fetched) {
      lefts.enter(step);
      multiply(step);
      Vals next = advance(step + 1, fetched);
      for (const Pointer &own : sums)
        awaitProducts(own, tile.columns);
      return next;
    });

    Vals accumulators;
    for (const Pointer &own : sums)
      for (int64_t sum = 0; sum < sumCount; sum += lanes)
        accumulators.push_back((own + sum).loadVector(wholeVector));
    return warp.unpack(accumulators, firstRow);
  }

private:
  /// Four packs of a column, in the order that `opencl.start_products` describes.
  Pointer rightAt(const Index &step, const Index &vector, const Index &column) const {
    return rights + linearize({step % tile.stages, vector, column, 0},
                              {tile.stages, tile.depth / lanes, tile.columns, lanes});
  }

  /// A copy takes four packs of four columns.
  Vals fetch(const Index &step) {
    Vals packs;
    for (const TileGroup::Copy &copy : copies) {
      const Index column = group.clampColumn(warp.columnLoadedBy(copy.column));
      for (int64_t pack = 0; pack < lanes; ++pack) {
        auto load = [&] {
          const Index term = group.firstTerm(step) + copy.row * lanes + pack;
          return operands.right(group.batchPosition, term, column, /*isAhead=*/true);
        };
        packs.push_back(loadIf(copy.isNeeded, load, zeroPacks(k)).named("next_right"));
      }
    }
    return packs;
  }

  void stage(const Index &step, ArrayRef<Val> fetched) {
    for (const TileGroup::Copy &copy : copies) {
      const ArrayRef<Val> rows = fetched.take_front(lanes);
      fetched = fetched.drop_front(lanes);
      const Indices at = delinearize(copy.column, {warp.blocks(), mmaColumns});
      k.when(copy.isNeeded, [&] {
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const Val packs = vectorOf(
              llvm::map_to_vector(rows, [&](const Val &row) { return extractLane(row, lane); }));
          rightAt(step, copy.row, at[0] * blockColumns + lane * mmaColumns + at[1])
              .storeVector(rounded(input, packs), wholeVector);
        }
      });
    }
    publishStores(k);
  }

  /// Stages what was fetched for `step`, and fetches for the one after. `publishStores` waits for
  /// all earlier loads, so it comes first.
  Vals advance(const Index &step, const Vals &fetched) {
    k.when(k.less(step, group.steps), [&] { stage(step, fetched); });
    return k.branch(
        k.less(step + 1, group.steps), [&] { return fetch(k.min(step + 1, group.steps - 1)); },
        [&] { return fetched; });
  }

  /// The tensor cores wait for each product unless all left operands are ready before the first.
  void multiply(const Index &step) {
    std::map<int64_t, Vals> byVector;
    for (int64_t vector = 0; vector < tile.depth / lanes; vector += mmaDepth / lanes) {
      auto locate = [&](const Index &row, const Index &half) {
        return lefts.at(step, firstRow + row, half + vector);
      };
      for (const Val packs : warp.loadLefts(locate))
        byVector[vector].push_back(rounded(input, operands.fromCopy(packs)).named("left"));
    }
    for (const auto &[vector, fragments] : byVector)
      for (const auto &[left, own] : llvm::zip_equal(fragments, sums))
        startProducts(input, left, rightAt(step, vector, 0), own, tile.columns);
  }

  KernelBuilder &k;
  const MmaInput input;
  const MmaTile &tile;
  GemmOperands &operands;
  TileGroup &group;
  const WarpTile warp;
  const Pointer rights;
  LeftRing lefts;
  const SmallVector<TileGroup::Copy> copies;
  const Index firstRow;
  /// A private array for each fragment of rows.
  SmallVector<Pointer> sums;
};

} // namespace

SmallVector<Accumulators> multiplyInWarpgroups(KernelBuilder &k, const Gemm &gemm,
                                               const MmaLayer &layer, const MmaTile &tile,
                                               GemmOperands &operands, TileGroup &group,
                                               bool isWide) {
  return WarpgroupKernel(k, gemm, layer, tile, operands, group, isWide).emit();
}

} // namespace castnn::opencl
