// Bounds the integers of a scalar region, so that vectors can hold an index or an int64 in 32 bits.
#pragma once

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace castnn {

class IntegerRanges {
public:
  explicit IntegerRanges(mlir::Region &region) : region(region) {}

  /// Whether `value` is an index or an int64 whose magnitude is below 2^31.
  bool fitsInt32(mlir::Value value);
  /// Whether `op` takes such values, and gives the same result when they are all int32.
  bool worksInInt32(mlir::Operation *op);

private:
  mlir::ConstantIntRanges rangeOf(mlir::Value value) const;
  void infer(mlir::Block &block);
  void inferLoop(mlir::Operation *op);

  mlir::Region &region;
  bool isInferred = false;
  llvm::DenseMap<mlir::Value, mlir::ConstantIntRanges> ranges;
};

} // namespace castnn
