// What a kind of device does in the pipeline: choose algorithms, and generate their kernels.
#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <vector>

namespace castnn {

class PlanBuilder;

class Backend {
public:
  virtual ~Backend() = default;

  /// The target's name, as `--target` takes it.
  virtual llvm::StringRef name() const = 0;

  /// Rounds to 16 bits what `--precision` allows and the target gains by, ahead of `select`.
  virtual void lowerPrecision(mlir::Operation *model) const = 0;

  /// Calls `recordSelection` on a heavy op, or replaces it. Memory is not planned yet.
  virtual void select(mlir::Operation *op) const = 0;

  /// After all selection, marks the runs of ops that one kernel will compute; see `Bands.h`.
  virtual void findBands(mlir::Operation *model) const {}

  /// Adds the launches that compute `op`: a map, a reduce, a routine, or an operation for which
  /// `select` chose something other than the plain algorithm. The first op of a band stands for
  /// all.
  virtual mlir::LogicalResult generate(mlir::Operation *op, PlanBuilder &plan) const = 0;

  /// Rewrites what the target's printer cannot spell, in a finished kernel.
  virtual void legalize(mlir::Operation *kernel) const {}
};

/// An algorithm that lost, and why.
using Rejection = std::pair<std::string, std::string>;

void recordSelection(mlir::Operation *op, llvm::StringRef algorithm,
                     llvm::ArrayRef<Rejection> rejected = {});
llvm::StringRef selectedAlgorithm(mlir::Operation *op);

void selectAlgorithms(mlir::ModuleOp module, const Backend &backend);

/// Replaces the model, whose memory is planned, with kernels and a `kernel.plan`.
mlir::LogicalResult generateKernels(mlir::ModuleOp module, const Backend &backend);

} // namespace castnn
