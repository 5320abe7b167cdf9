// A vector has a byte for each lane, which fills a quarter of a register. Code that only moves
// bytes takes four in each lane.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::cpu {

/// Whether `body`, at `indices`, gives the bytes that it reads, and does nothing else across the
/// lanes.
bool onlyMovesBytes(mlir::Region &body, llvm::ArrayRef<Index> indices);

/// Calls `emitMoves`, which loads and stores contiguous vectors of four times the target's lanes,
/// and makes those vectors of groups.
void moveBytesInGroups(KernelBuilder &k, llvm::function_ref<void()> emitMoves);

} // namespace castnn::cpu
