// The code of a primitive for one element. A loop or a grid around it is a complete kernel.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn {

/// Does the work of a map, a reduce or a routine at one index of its domain.
void emitPlain(KernelBuilder &k, mlir::Operation *op, llvm::ArrayRef<Index> indices);

} // namespace castnn
