// Compensated (Kahan) summation over short blocks: Knuth's two-sum gives the rounding error of
// adding each block, which is carried into the next.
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
  Val identity = identityOf(b, combiner, type);
  // Each block starts afresh, so that it need not wait for the one before.
  auto runBlock = [&](const Index &begin, const Index &end, auto withEarlier) {
    return b.loop({name, begin, end}, {identity}, [&](const Index &step, const Vals &own) {
      Val next = combine(combiner, own[0], term(step));
      if (visit) {
        Val before = withEarlier(own[0]);
        visit(step, before, withEarlier(next));
      }
      return Vals{next};
    })[0];
  };

  constexpr int64_t blockLength = 32;
  if (combiner != graph::Combiner::Sum || !identity.isFloat() || steps.max() <= blockLength)
    return runBlock(0, steps, [](Val own) { return own; });
  auto addBlock = [&](const Index &begin, const Vals &carried) {
    ExactSum earlier{carried[0], carried[1]};
    Val block = runBlock(begin, b.min(begin + blockLength, steps),
                         [&](Val own) { return earlier.rounded + (earlier.remainder + own); });
    ExactSum next = addExactly(earlier.rounded, earlier.remainder + block);
    return Vals{next.rounded, next.remainder};
  };
  return b.loop({"block", 0, steps, blockLength}, {identity, identity}, addBlock)[0];
}

} // namespace castnn::onnx
