// Sequential sums whose error does not grow with their length, in the type of their terms.
#pragma once

#include "compiler/emit/GraphBuilder.h"

namespace castnn::onnx {

struct ExactSum {
  Val rounded;
  /// What rounding left out; 0 if the sum is not finite.
  Val remainder;
};

/// Knuth's two-sum.
ExactSum addExactly(Val lhs, Val rhs);

/// Combines `term` of each step from 0 up to `steps`, in order, and gives the total. `visit` gets
/// the totals before and after each step. Terms that are not negative never lower a sum.
Val accumulate(Builder &b, llvm::StringRef name, const Index &steps, graph::Combiner combiner,
               mlir::Type type, llvm::function_ref<Val(const Index &)> term,
               llvm::function_ref<void(const Index &, Val before, Val after)> visit = nullptr);

} // namespace castnn::onnx
