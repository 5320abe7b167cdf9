// The terms of a reduction as its vector kernels combine them: short integers widened to 32 bits.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::cpu {

mlir::Type accumulatorType(graph::ReduceOp op);
/// Widened unsigned terms have no sign bit, so the signed combiners serve, which are cheaper.
graph::Combiner accumulatorCombiner(graph::ReduceOp op);
/// `at` has the result's indices, and then those of the extents.
Val emitTerm(KernelBuilder &k, graph::ReduceOp op, llvm::ArrayRef<Index> at, Lanes lanes);
/// Runs the epilogue on the `total` of an accumulator, and stores that.
void storeTotal(KernelBuilder &k, graph::ReduceOp op, llvm::ArrayRef<Index> at, Val total,
                Lanes lanes = {});

/// What one result costs in scalar code, or a vector of them in vector code.
double cyclesPerResult(graph::ReduceOp op);

} // namespace castnn::cpu
