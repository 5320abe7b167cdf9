// Sums floats in short blocks, and carries the rounding error of each block into the next.
#include "compiler/import/operators/Summation.h"

#include <cmath>

namespace castnn::onnx {

ExactSum addExactly(Val lhs, Val rhs) {
  Val rounded = lhs + rhs;
  Val fromRight = rounded - lhs;
  Val lostOnLeft = lhs - (rounded - fromRight);
  Val remainder = lostOnLeft + (rhs - fromRight);
  Val zero = remainder.like(0);
  return {rounded, select(abs(remainder) < HUGE_VAL, remainder, zero)};
}

Val accumulate(Builder &b, llvm::StringRef name, const Index &steps, graph::Combiner combiner,
               mlir::Type type, llvm::function_ref<Val(const Index &)> term,
               llvm::function_ref<void(const Index &, Val, Val)> visit) {
  // `earlier` is the sum of the blocks before this one, if there are blocks.
  auto runBlock = [&](const Index &begin, const Index &end, Val earlier, Val start) {
    auto total = [&](Val own) { return earlier ? earlier + own : own; };
    return b.loop({name, begin, end}, {start}, [&](const Index &step, const Vals &own) {
      Val next = combine(combiner, own[0], term(step));
      if (visit) {
        Val before = total(own[0]);
        visit(step, before, total(next));
      }
      return Vals{next};
    })[0];
  };

  constexpr int64_t blockLength = 32;
  Val identity = identityOf(b, combiner, type);
  if (combiner != graph::Combiner::Sum || !identity.isFloat() || steps.max() <= blockLength)
    return runBlock(0, steps, {}, identity);
  auto addBlock = [&](const Index &begin, const Vals &sum) {
    Val own = runBlock(begin, b.min(begin + blockLength, steps), sum[0], sum[1]);
    ExactSum next = addExactly(sum[0], own);
    return Vals{next.rounded, next.remainder};
  };
  return b.loop({"block", 0, steps, blockLength}, {identity, identity}, addBlock)[0];
}

} // namespace castnn::onnx
