// Turns the scalar regions of graph operations into kernel code, for one element or a vector.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn {

/// What `region` yields at `indices`, which include `lanes.index()` where they vary by lane. The
/// result is a scalar if it does not vary. With more than one lane, `canVectorize` must hold.
Val emitRegion(KernelBuilder &k, mlir::Region &region, llvm::ArrayRef<Index> indices,
               mlir::ValueRange arguments = {}, Lanes lanes = {});

/// Whether all that varies by lane in `region` has a vector form on every target.
bool canVectorize(mlir::Region &region, llvm::ArrayRef<Index> indices);

/// Runs the epilogue of `op` on the value that it `computed` (for a map, the body, on nothing) and
/// gives the elements to `store`: all at once if they can be vectors, else one lane after another.
void emitElements(KernelBuilder &k, graph::ProducerOp op, llvm::ArrayRef<Index> indices,
                  Val computed, Lanes lanes,
                  llvm::function_ref<void(llvm::ArrayRef<Index>, Val, Lanes)> store);

/// The same, storing into the result of `op`.
void storeElements(KernelBuilder &k, graph::ProducerOp op, llvm::ArrayRef<Index> indices,
                   Val computed, Lanes lanes = {});

} // namespace castnn
