// The strides of an N x spatial x C tensor that has a plane for each channel (NCHW).
#pragma once

#include "compiler/support/Arithmetic.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

/// Up to this many channels a convolution takes any strides, and moves one element at a time.
constexpr int64_t fewChannels = 4;

Shape planarStrides(llvm::ArrayRef<int64_t> shape);
/// Whether neighbouring positions are neighbours in memory.
bool hasContiguousLines(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> strides);

/// The strides that `root` gets unless a user needs others: planes if a planar op gives it.
Shape naturalStrides(mlir::Value root);
/// Whether the op that gives `root` can store it with these strides.
bool canBeWrittenWith(mlir::Value root, llvm::ArrayRef<int64_t> strides);

} // namespace castnn
