// Finds the code that a generator has just built, in order to rewrite it.
#pragma once

#include "compiler/emit/Builder.h"

namespace castnn::cpu {

/// Calls `build`, and gives the ops that it adds to the end of the present block.
inline llvm::SmallVector<mlir::Operation *> opsBuiltBy(Builder &b,
                                                       llvm::function_ref<void()> build) {
  mlir::Block *block = b.ir().getInsertionBlock();
  mlir::Operation *before = block->empty() ? nullptr : &block->back();
  build();
  return llvm::to_vector(llvm::make_pointer_range(
      llvm::make_range(before ? std::next(before->getIterator()) : block->begin(), block->end())));
}

} // namespace castnn::cpu
