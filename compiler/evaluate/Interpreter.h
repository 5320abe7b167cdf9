// Runs the operations on tensors, one at a time.
#pragma once

#include "compiler/evaluate/Evaluator.h"
#include "compiler/evaluate/RegionProgram.h"

namespace castnn {

class Interpreter {
public:
  using Tensors = std::vector<HostTensor>;

  /// `tensors` holds the values that are known, views and constants aside, and gets the results.
  Interpreter(llvm::DenseMap<mlir::Value, HostTensor> &tensors, Budget budget,
              TensorObserver observer = nullptr)
      : tensors(tensors), budget(budget), observer(observer) {}

  /// Everything that `op` uses must be known.
  llvm::Error run(mlir::Operation *op);
  /// Gives what the block's terminator does. Its other values are dropped after their last use.
  llvm::Expected<Tensors> run(mlir::Block &block, llvm::ArrayRef<HostTensor> arguments);
  /// The elements of a known tensor, of a constant, or of a view of either.
  llvm::Expected<HostTensor> elementsOf(mlir::Value tensor);

private:
  llvm::Expected<Tensors> compute(mlir::Operation *op);
  llvm::Expected<Tensors> concatenate(graph::ConcatOp op);
  llvm::Expected<Tensors> produce(graph::ProducerOp op, llvm::ArrayRef<Lane> argument);
  llvm::Expected<Tensors> reduce(graph::ReduceOp op);
  llvm::Expected<Tensors> expand(graph::ProducerOp op);
  llvm::Expected<Tensors> routine(graph::RoutineOp op);
  llvm::Expected<Tensors> branch(graph::IfOp op);
  llvm::Expected<Tensors> loop(graph::LoopOp op);

  llvm::Expected<Tensors> elementsOf(mlir::ValueRange values);
  HostTensor elementsOfRoot(mlir::Value root);
  llvm::Error interpret(mlir::Region &region, llvm::ArrayRef<Lane> argument,
                        RegionProgram::Consumer consume);
  bool canAllocate(mlir::Value tensor);

  llvm::DenseMap<mlir::Value, HostTensor> &tensors;
  Budget budget;
  TensorObserver observer;
};

} // namespace castnn
