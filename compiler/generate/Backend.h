// What a kind of device does in the pipeline: choose algorithms and schedules, and generate
// kernels.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace castnn {

class PlanBuilder;

class Backend {
public:
  virtual ~Backend() = default;

  /// The target's name, as `--target` takes it.
  virtual llvm::StringRef name() const = 0;
  /// All that `generate` knows of the target's options.
  virtual graph::TargetAttr describe(mlir::MLIRContext *context) const = 0;

  /// Gives each heavy op its algorithm, or replaces it, and fuses groups. Memory is not planned
  /// yet.
  virtual void select(mlir::func::FuncOp model) const = 0;

  /// The cost model's schedule for the algorithm of `op`. Null if that takes none, or does not
  /// apply to `op`.
  virtual mlir::Attribute defaultSchedule(mlir::Operation *op) const = 0;

  /// Adds the launches that compute `op` as its attributes say: a map, a reduce, a routine, a fused
  /// group, or an op with another algorithm than the plain one.
  virtual mlir::LogicalResult generate(mlir::Operation *op, PlanBuilder &plan) const = 0;

  /// Rewrites what the target's printer cannot print, in a finished kernel.
  virtual void legalize(mlir::Operation *kernel) const {}
};

/// Replaces the model, whose memory is planned, with kernels and a `kernel.plan`.
mlir::LogicalResult generateKernels(mlir::ModuleOp module, const Backend &backend);

} // namespace castnn
