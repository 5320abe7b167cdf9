// Interval arithmetic on the floats of a scalar region.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "mlir/Interfaces/InferIntRangeInterface.h"

#include <cmath>

namespace castnn::onnx {

/// Holds a float unless that is NaN, which it may always be.
struct RealRange {
  using Lookup = llvm::function_ref<RealRange(mlir::Value)>;

  static RealRange around(llvm::ArrayRef<double> numbers);
  /// The result of `op`, which converts an integer to a float.
  static RealRange ofIntegers(mlir::Operation *op, const mlir::ConstantIntRanges &integers);
  /// The result of any other `op` that gives an `f32` or an `f64`.
  static RealRange ofResult(mlir::Operation *op, Lookup rangeOf);
  /// The result of a comparison or of a conversion to an integer, if anything is known of it.
  static std::optional<mlir::ConstantIntRanges> integerResult(mlir::Operation *op, Lookup rangeOf);

  RealRange operator|(const RealRange &rhs) const {
    return {std::min(low, rhs.low), std::max(high, rhs.high)};
  }
  /// The combination of `count` such numbers.
  RealRange combined(graph::Combiner combiner, SizeRange count) const;

  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

} // namespace castnn::onnx
