// What holds for a kernel at every one of its launches, which lets its source promise more.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <vector>

namespace castnn::opencl {

struct LaunchFacts {
  /// Zero if any size will do.
  int64_t groupSize = 0;
  /// The most of any launch.
  int64_t workItems = 0;
  /// For each argument: its address is a multiple of this many bytes, which is at most 16.
  std::vector<int64_t> alignments;
  /// For each argument: it overlaps another, and one of the two is written.
  std::vector<bool> overlaps;
  /// For each argument: it is the bundle's weights in some launch.
  std::vector<bool> areWeights;
  /// The argument that points into the table of sizes, if any, and the most that each can be.
  mlir::Value sizeTable;
  std::vector<int64_t> sizeBounds;

  /// Whether the address of `pointer[index]` is sure to be a multiple of `bytes`.
  bool isAligned(mlir::Value pointer, mlir::Value index, int64_t bytes) const;
  /// The most that `op` can give, if that is a work-item's number, a size or a coordinate in a box.
  std::optional<int64_t> boundOf(mlir::Operation *op) const;
};

/// By the kernels' names. Fails, with a diagnostic, if a launch has too many work-items.
mlir::FailureOr<llvm::StringMap<LaunchFacts>> gatherLaunchFacts(mlir::ModuleOp module);

} // namespace castnn::opencl
