// Keeps the elements of large constants in the context, and frees those that rewrites leave behind.
#pragma once

#include "compiler/evaluate/HostTensor.h"

#include "llvm/ADT/StringSet.h"

namespace castnn {

/// Blobs are named by their contents, so that a weight which many layers or many variants pack
/// alike takes memory once.
mlir::DenseResourceElementsHandle internBlob(const HostTensor &tensor);

/// While it lives, the blobs that are made in its context belong to one model. Earlier ones may be
/// another model's, so it never frees them. Outside any scope, no blob is freed.
class BlobScope {
public:
  explicit BlobScope(mlir::MLIRContext &context);
  ~BlobScope();
  BlobScope(const BlobScope &) = delete;
  BlobScope &operator=(const BlobScope &) = delete;

  /// Frees its blobs that `module` does not use. Tensors that borrow from those become invalid.
  void releaseUnused(mlir::ModuleOp module);

  /// Does so for the innermost scope, if enough was made to be worth a walk of the module. A pass
  /// that copies weights calls this between rewrites, when it holds no constant's elements.
  static void releaseNowAndThen(mlir::Operation *model);

private:
  friend mlir::DenseResourceElementsHandle internBlob(const HostTensor &tensor);

  mlir::MLIRContext &context;
  BlobScope *outer;
  llvm::StringSet<> earlier;
  int64_t bytesSinceRelease = 0;
};

} // namespace castnn
