// The set of dialects that castnn's IR is made of.
#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace castnn {

void registerDialects(mlir::DialectRegistry &registry);

/// Registers them and loads them, so that IR can be built in `context`.
void loadDialects(mlir::MLIRContext &context);

} // namespace castnn
