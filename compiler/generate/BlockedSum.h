// Blocked summation: a long float sum is a sum of short ones, on as many levels as it takes, so
// that its error grows with the logarithm of its length.
#pragma once

#include "compiler/emit/Builder.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

/// Builds the loops of one accumulation, so that no accumulator takes too many terms.
class BlockedSum {
public:
  /// For combining values of `type`. Only sums of floats are cut into blocks.
  static BlockedSum ofReduction(graph::Combiner combiner, mlir::Type type);
  /// Blocks are longer here, since each level needs a second set of a microkernel's accumulators.
  static BlockedSum ofProducts(mlir::Type type);

  /// `Builder::loop` for a `body` that only adds to what it carries, `termsPerTrip` times to each.
  Vals loop(Builder &b, const LoopRange &range, int64_t termsPerTrip, const Vals &accumulators,
            Builder::CarryingBody body) const;
  /// `Builder::loopNest` in the same way.
  Vals loopNest(Builder &b, llvm::StringRef name, llvm::ArrayRef<Index> sizes, int64_t termsPerTrip,
                const Vals &accumulators,
                llvm::function_ref<Vals(const Indices &, const Vals &)> body) const;

  /// How often such a nest adds to the accumulators that it is given.
  int64_t termsOf(llvm::ArrayRef<int64_t> sizes, int64_t termsPerTrip) const;
  /// Whether one accumulator may take so many terms.
  bool fitsOneBlock(int64_t terms) const { return terms <= mostTerms; }
  /// The terms in each block of a longer sum.
  int64_t blockTerms() const { return mostTerms / 4; }

private:
  explicit BlockedSum(int64_t mostTerms) : mostTerms(mostTerms) {}

  int64_t mostTerms;
};

} // namespace castnn
