// The CPU printer's intrinsics for the operations on AMX's tiles.
#pragma once

#include "targets/print/Expression.h"

#include "mlir/IR/Operation.h"

namespace castnn {

/// Nothing if `op` is of another kind.
std::optional<Expression>
tileIntrinsic(mlir::Operation *op,
              llvm::function_ref<Expression(mlir::Value base, mlir::Value index)> addressOf);

} // namespace castnn
