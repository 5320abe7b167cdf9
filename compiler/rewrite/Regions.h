// Copies scalar regions into each other and into new domains: the whole mechanism of fusion.
#pragma once

#include "compiler/emit/GraphBuilder.h"
#include "compiler/emit/Views.h"
#include "compiler/rewrite/Digits.h"

namespace castnn {

/// May give the value of an unpadded read or of a gather; null leaves that as it is.
using ReadOverride =
    llvm::function_ref<Val(ElementBuilder &, mlir::Value root, llvm::ArrayRef<Index> indices)>;

/// Builds at `b` what the block of a scalar region computes for the coordinates `at`, and gives
/// what it yields. On the way it bypasses views, and folds scalar constants.
Val copyScalars(ElementBuilder &b, mlir::Block &source, llvm::ArrayRef<Index> at,
                mlir::ValueRange arguments = {}, ReadOverride replaceRead = nullptr);

/// Replaces a scalar region with such a copy of itself. `at` gives its old coordinates from those
/// of its present domain.
void rebuildRegion(mlir::Region &region, llvm::ArrayRef<Index> at,
                   ReadOverride replaceRead = nullptr);
/// The same for every scalar region of `op`, in the domain that each has.
void rebuildRegions(mlir::Operation *op, ReadOverride replaceRead = nullptr);

/// Makes `op` yield what `next` builds from the element that it yielded so far.
void extendElementRegion(graph::ProducerOp op, Epilogue next);

/// Gives the element region of `op`, and so its result, a new domain, and its users a view of the
/// old one. For a reduce, `extents` may change those too.
void changeResultDomain(graph::ProducerOp op, const DomainChange &result,
                        const DomainChange *extents = nullptr);

/// Like `throughViews`, for indices that may leave `tensor`: stops at a view whose edges are not
/// those of its source.
RootElement throughViewsPadded(mlir::Value tensor, llvm::ArrayRef<Index> indices);

/// The indices of a read, in the domain of its region.
Indices indicesOf(graph::ReadOp read);

/// The read that a map yields, if it does nothing else.
graph::ReadOp soleRead(mlir::Operation *op);

/// The number that a scalar constant of either kind holds; integers count as signed.
std::optional<double> constantOf(mlir::Value scalar);

/// Leaves out constants and coordinates, which cost nothing.
int64_t countScalarOps(mlir::Region &region);

/// Whether `op` is one of `Ops`, or holds one at any depth.
template <typename... Ops>
bool containsOp(mlir::Operation *op) {
  auto find = [](mlir::Operation *inner) {
    return llvm::isa<Ops...>(inner) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return op->walk(find).wasInterrupted();
}

/// Merges equal ops that have no side effects, here and in nested blocks, and removes dead ones.
void removeRedundantOps(mlir::Block &block);

} // namespace castnn
