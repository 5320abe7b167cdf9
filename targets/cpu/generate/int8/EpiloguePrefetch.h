// A tile has a short run of each of its rows, which no prefetcher of the hardware foresees. Beside
// fast multiplications, an epilogue would then mostly wait for memory.
#pragma once

#include "targets/cpu/generate/Loops.h"

namespace castnn::cpu {

/// Whether the epilogue of `op` reads a tensor as large as its result, such as a residual.
bool readsLargeTensor(graph::ProducerOp op);

/// Fetches the element of the result at `indices`, and those of such tensors that go into it.
void prefetchEpilogue(KernelBuilder &k, graph::ProducerOp op, llvm::ArrayRef<Index> indices);

} // namespace castnn::cpu
