// Keeps the elements of large constants. An attribute lives as long as its context, so it does not
// own them: the ops that hold it and the tensors read from it do, and the last of those frees them.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"

#include <memory>

namespace castnn::graph {

using BlobOwner = std::shared_ptr<const void>;

/// Keeps alive the blobs within an attribute. It is no part of an op's identity.
class BlobLease {
public:
  BlobLease() = default;
  explicit BlobLease(mlir::Attribute holder);

  void add(BlobOwner owner) { owners.push_back(std::move(owner)); }
  bool operator==(const BlobLease &) const { return true; }

private:
  llvm::SmallVector<BlobOwner, 1> owners;
};

/// An attribute for `bytes`, which `memory` keeps alive. It is valid while `lease` or a later owner
/// lives. Blobs are named by their contents, so equal ones take memory once.
mlir::DenseResourceElementsAttr internBlob(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes,
                                           BlobOwner memory, BlobLease &lease);

/// Null for a blob that was parsed, and so belongs to its context.
BlobOwner ownerOf(mlir::DenseResourceElementsAttr blob);

} // namespace castnn::graph
