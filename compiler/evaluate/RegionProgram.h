// Interprets one scalar region, for a batch of its domain at a time.
#pragma once

#include "compiler/constants/HostTensor.h"
#include "compiler/evaluate/Batches.h"
#include "compiler/evaluate/LaneFunctions.h"

#include "llvm/Support/Error.h"

namespace mlir::scf {
class ForOp;
class IfOp;
class WhileOp;
} // namespace mlir::scf

namespace castnn {

/// Limits an evaluation. Its unit is one scalar op on one lane, which takes about a nanosecond.
class Budget {
public:
  explicit Budget(int64_t work) : left(work) {}
  /// False once the budget is spent.
  bool spend(int64_t count, int64_t workEach = 1);
  static llvm::Error exceeded();

private:
  int64_t left;
};

/// Every lane runs every op, in step. Branches and loops switch lanes off, which keeps them from
/// storing, from failing, and from changing the values that a loop carries.
class RegionProgram {
public:
  /// Gives the elements of a tensor that is no view, or of a routine's memref.
  using Lookup = llvm::function_ref<HostTensor(mlir::Value)>;

  using SizeLookup = llvm::function_ref<int64_t(const SizeExpr &)>;

  /// `domain` is the region's own, or its first part along each dimension.
  RegionProgram(mlir::Region &region, llvm::ArrayRef<int64_t> domain, Lookup lookup,
                SizeLookup sizeOf, Budget &budget);

  /// Gets what the region yields, if anything, for `count` positions from `first` on.
  using Consumer = llvm::function_ref<void(const Lane *yielded, int64_t first, int64_t count)>;
  /// `argument` holds the region's scalar argument, if it has one, for the whole domain. `consume`
  /// gets `wanted`, a value of the region's block, if that is given.
  llvm::Error run(llvm::ArrayRef<Lane> argument, Consumer consume, mlir::Value wanted = {});
  /// Leaves out the batches that start before position `begin`, or at `end` or later.
  void keepTo(int64_t begin, int64_t end) { part = {begin, end}; }

private:
  struct Access {
    HostTensor tensor;
    const Lane *offsets;
    /// Whether each lane's indices are in range; null if they all are.
    Lane *inside = nullptr;
  };

  Steps compile(mlir::Block &block, const Lane *active);
  void compile(mlir::Operation *op, const Lane *active, Steps &steps);
  void compileArithmetic(mlir::Operation *op, Steps &steps);
  void compileGuard(graph::GuardOp guard, const Lane *active, Steps &steps);
  void compileIf(mlir::scf::IfOp op, const Lane *active, Steps &steps);
  void compileFor(mlir::scf::ForOp op, const Lane *active, Steps &steps);
  void compileWhile(mlir::scf::WhileOp op, const Lane *active, Steps &steps);
  /// Sets `to` from `from`, all at once, in the lanes that are `active`.
  void assign(mlir::ValueRange to, mlir::ValueRange from, const Lane *active, Steps &steps);
  bool startsTrip(const Lane *active, const Steps &body);

  bool loadInRuns(graph::ReadOp read, Steps &steps);
  Access affineAccess(graph::ReadOp read, Steps &steps);
  Access computedAccess(mlir::Value tensor, mlir::ValueRange indices, Steps &steps);
  void checkRange(Access &access, const Lane *index, int64_t size, Steps &steps);
  void requireInside(const Access &access, mlir::Operation *op, const Lane *active, Steps &steps);
  void load(const Access &access, mlir::Value result, Steps &steps);

  Lane *column(mlir::Value value);
  void fail(llvm::Error error);

  mlir::Region &region;
  Lookup lookup;
  SizeLookup sizeOf;
  Budget &budget;
  Shape domain;
  Batches batches;
  std::pair<int64_t, int64_t> part{0, INT64_MAX};
  llvm::DenseMap<mlir::Value, Lane *> columns;
  /// Keeps alive what steps read.
  std::vector<HostTensor> tensors;
  std::optional<llvm::Error> failure;
};

/// A message that starts with the ONNX nodes at `location`.
llvm::Error evaluationError(mlir::Location location, const llvm::Twine &message);

} // namespace castnn
