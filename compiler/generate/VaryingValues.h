// A uniformity analysis: which values of a scalar region differ between the lanes of a vector.
#pragma once

#include "compiler/support/Index.h"

#include "mlir/IR/Region.h"
#include "llvm/ADT/DenseSet.h"

namespace castnn {

/// Those of `region` at `indices`, if of its arguments only `varyingArguments` vary.
llvm::DenseSet<mlir::Value> varyingValues(mlir::Region &region, llvm::ArrayRef<Index> indices,
                                          mlir::ValueRange varyingArguments);

/// The values that take on the last operands of `op`, which is a loop, or the terminator in a loop
/// or a branch. Empty for any other op.
mlir::ValueRange receiversOf(mlir::Operation *op);

} // namespace castnn
