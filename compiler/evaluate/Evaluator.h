// Computes graph values inside the compiler, for constant folding and as the reference result.
#pragma once

#include "compiler/constants/HostTensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace castnn {

/// A `graph.guard` did not hold: compiled code would return a status here.
class FaultError : public llvm::ErrorInfo<FaultError> {
public:
  FaultError(graph::Fault fault, mlir::Location location) : fault(fault), location(location) {}
  void log(llvm::raw_ostream &out) const override;
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  static char ID; // NOLINT(readability-identifier-naming): the name that ErrorInfo needs
  graph::Fault fault;
  mlir::Location location;
};

/// Gives the values that depend on constants alone, and remembers them. It must be cleared before
/// an op that it has been asked about, or that such an op uses, is changed or erased.
class Evaluator {
public:
  /// Whether `tensor` depends on no argument of the model or of a loop around it.
  bool isConstant(mlir::Value tensor);

  /// Fails if `tensor` is not constant, if a guard fails (with a `FaultError`), or if it would take
  /// more than a few seconds or a gigabyte for one tensor.
  llvm::Expected<HostTensor> evaluate(mlir::Value tensor);

  void clear();

private:
  llvm::DenseMap<mlir::Operation *, bool> constantOps;
  llvm::DenseMap<mlir::Value, HostTensor> tensors;
};

/// Sees each tensor that an op other than a view or a constant has computed, in order.
using TensorObserver = llvm::function_ref<void(mlir::Value, const HostTensor &)>;

struct ModelOutput {
  /// Dense for the sizes of the run.
  HostTensor elements;
  /// As the model's caller sees it.
  Shape shape;
};

/// Runs `model`, with no limit on time. `inputs` have the types of its arguments, whose sizes do
/// not vary. Random numbers are those of a first run with seed 0.
llvm::Expected<std::vector<ModelOutput>> runModel(mlir::func::FuncOp model,
                                                  llvm::ArrayRef<HostTensor> inputs,
                                                  TensorObserver observer = nullptr);

} // namespace castnn
