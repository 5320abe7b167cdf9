// Where the last digit of a float, or a denormal, can change a result by much more than itself: at
// a comparison, Floor, Round, a cast to an integer, a divisor, Sqrt or Log, and on the way to them.
// Every pass or generator that would round otherwise than the model does asks here first.
#pragma once

#include "compiler/rewrite/FloatBounds.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

/// How much a value's last digit matters.
enum class RoundingNeed : uint8_t {
  None,
  /// Only where the model's own arithmetic may be exact, as at the ties of Round.
  AtTies,
  /// Its sign, or whether it equals a threshold, decides something.
  Always,
};

/// How much it matters that a denormal value is not taken for zero.
enum class DenormalNeed : uint8_t {
  None,
  /// It may reach an output, as a denormal still.
  Visible,
  /// It may decide about a result of ordinary size.
  Decisive,
};

/// One backward data-flow analysis of both needs. It holds for the values that the model had when
/// it was made.
class Sensitivity {
public:
  explicit Sensitivity(mlir::func::FuncOp model);

  /// Whether no rewrite or algorithm may change how `op` rounds the value that it computes.
  bool needsExactResult(graph::ProducerOp op);
  RoundingNeed roundingNeedOf(mlir::Value value) const { return needs.lookup(value).rounding; }
  DenormalNeed denormalNeedOf(mlir::Value value) const { return needs.lookup(value).denormals; }
  /// The strongest need of the scalars that `op` computes with.
  DenormalNeed denormalNeedWithin(mlir::Operation *op) const;

  /// Whether `op` is a GEMM with constant weights of both signs and many digits, as training leaves
  /// them. The model's own sums then round, so that nothing exact passes through.
  bool hasTrainedWeights(mlir::Operation *op);

private:
  struct Need {
    RoundingNeed rounding = RoundingNeed::None;
    DenormalNeed denormals = DenormalNeed::None;
  };

  void raise(mlir::Value value, Need need);
  void seed(mlir::Operation *op);
  void seedComparison(mlir::Operation *comparison);
  /// For the operand of a function that is steep at zero.
  void seedPole(mlir::Value operand);
  void passThroughOp(mlir::OpResult result, Need need);
  void passThroughArgument(mlir::BlockArgument argument, Need need);
  void passThroughHeavyOp(mlir::Operation *op, Need need);

  FloatBounds bounds;
  llvm::DenseMap<mlir::Value, Need> needs;
  llvm::SmallVector<mlir::Value> worklist;
  llvm::DenseMap<mlir::Value, bool> trainedWeights;
};

/// The ops for which `needsExactResult` holds.
llvm::DenseSet<mlir::Operation *> exactOpsOf(mlir::func::FuncOp model);

} // namespace castnn
