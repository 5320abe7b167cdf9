#include "targets/cpu/generate/LaneShuffles.h"

#include "compiler/emit/Builder.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace castnn::cpu {

/// The even or odd lanes of each pair of vectors, each of which stands for `merged` earlier ones.
/// From four on, it takes the even or odd runs of four lanes.
static Vals deinterleave(const Vals &vectors, int64_t merged, bool odd) {
  constexpr int64_t partLanes = 4;
  int64_t lanes = vectors.front().lanes();
  int64_t unit = merged < partLanes ? 1 : partLanes;
  int64_t span = merged < partLanes ? partLanes : lanes;
  SmallVector<int64_t> mask;
  for (int64_t start = 0; start < lanes; start += span)
    for (int64_t source : {start, lanes + start})
      for (int64_t lane = 0; lane < span; ++lane)
        if ((lane / unit % 2 == 1) == odd)
          mask.push_back(source + lane);
  Vals halves;
  for (size_t pair = 0; pair < vectors.size(); pair += 2)
    halves.push_back(vectors[pair].builder().create<vector::ShuffleOp>(
        vectors[pair].get(), vectors[pair + 1].get(), mask));
  return halves;
}

Vals transposed(const Vals &vectors) {
  if (vectors.size() == 1)
    return vectors;
  int64_t merged = vectors.front().lanes() / std::ssize(vectors);
  Vals evens = deinterleave(vectors, merged, false);
  Vals odds = deinterleave(vectors, merged, true);
  evens = transposed(evens);
  odds = transposed(odds);
  Vals columns;
  for (auto [even, odd] : llvm::zip_equal(evens, odds))
    columns.append({even, odd});
  return columns;
}

Val sumEach(Vals vectors, int64_t summed) {
  for (; vectors.size() > 1; summed *= 2) {
    Vals sums;
    for (size_t first = 0; first < vectors.size(); first += 2) {
      Vals pair = {vectors[first], vectors[first + 1]};
      Val evens = deinterleave(pair, summed, false)[0];
      sums.push_back(evens + deinterleave(pair, summed, true)[0]);
    }
    vectors = sums;
  }
  return vectors.front();
}

} // namespace castnn::cpu
