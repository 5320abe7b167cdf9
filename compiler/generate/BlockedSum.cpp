#include "compiler/generate/BlockedSum.h"

#include "compiler/support/IndexLists.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace castnn {

/// How many sums of blocks make up a block of the next level.
constexpr int64_t blocksPerLevel = 64;

static bool rounds(Type type) { return isa<FloatType>(getElementTypeOrSelf(type)); }

BlockedSum BlockedSum::ofReduction(graph::Combiner combiner, Type type) {
  constexpr int64_t mostTerms = 256;
  return BlockedSum(combiner == graph::Combiner::Sum && rounds(type) ? mostTerms : INT64_MAX);
}

BlockedSum BlockedSum::ofProducts(Type type) {
  constexpr int64_t mostTerms = 4096;
  return BlockedSum(rounds(type) ? mostTerms : INT64_MAX);
}

/// Adds the sums of the blocks of `range`, which has at most `trips` trips, to `accumulators`.
static Vals addBlocks(Builder &b, const LoopRange &range, int64_t trips, int64_t tripsPerBlock,
                      const Vals &accumulators, Builder::CarryingBody body) {
  int64_t span = tripsPerBlock;
  while (span * blocksPerLevel < trips)
    span *= blocksPerLevel;
  Vals zeros = llvm::map_to_vector<4>(accumulators, [](Val sum) { return sum.like(0); });
  Index blocks = (range.end - range.begin + (span - 1)) / span;
  return b.loop({"part", 0, blocks}, accumulators, [&](const Index &number, Vals totals) {
    Index begin = range.begin + number * span;
    LoopRange block = {range.name, begin, b.min(begin + span, range.end)};
    Vals parts = span == tripsPerBlock ? b.loop(block, zeros, body)
                                       : addBlocks(b, block, span, tripsPerBlock, zeros, body);
    for (auto [total, part] : llvm::zip_equal(totals, parts))
      total = total + part;
    return totals;
  });
}

Vals BlockedSum::loop(Builder &b, const LoopRange &range, int64_t termsPerTrip,
                      const Vals &accumulators, Builder::CarryingBody body) const {
  assert(range.step == 1 && "blocks are counted in trips");
  int64_t trips = (range.end - range.begin).max();
  if (fitsOneBlock(trips * termsPerTrip))
    return b.loop(range, accumulators, body);
  return addBlocks(b, range, trips, std::max<int64_t>(1, blockTerms() / termsPerTrip), accumulators,
                   body);
}

Vals BlockedSum::loopNest(Builder &b, StringRef name, ArrayRef<Index> sizes, int64_t termsPerTrip,
                          const Vals &accumulators,
                          function_ref<Vals(const Indices &, const Vals &)> body) const {
  if (sizes.empty())
    return body({}, accumulators);
  return loopNest(b, name, sizes.drop_back(), termsOf(sizes.back().max(), termsPerTrip),
                  accumulators, [&](const Indices &outer, const Vals &carried) {
                    return loop(b, {name, 0, sizes.back()}, termsPerTrip, carried,
                                [&](const Index &counter, const Vals &inner) {
                                  return body(joined(outer, counter), inner);
                                });
                  });
}

int64_t BlockedSum::termsOf(ArrayRef<int64_t> sizes, int64_t termsPerTrip) const {
  int64_t terms = termsPerTrip;
  for (int64_t size : llvm::reverse(sizes))
    terms = fitsOneBlock(size * terms) ? size * terms : std::min(size, blocksPerLevel);
  return terms;
}

} // namespace castnn
