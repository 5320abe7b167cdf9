// Runs the operations on tensors, one at a time.
#pragma once

#include "compiler/evaluate/Evaluator.h"
#include "compiler/evaluate/RegionProgram.h"

namespace castnn {

class Contraction;

/// `source` cut to `shape`, or padded to it with zeros. Along every dimension, one of them is
/// the smaller.
HostTensor resized(const HostTensor &source, llvm::ArrayRef<int64_t> shape);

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
  llvm::Expected<std::vector<ModelOutput>> run(mlir::func::FuncOp model,
                                               llvm::ArrayRef<HostTensor> inputs);
  /// Before a run: makes `size` have `value`, if it is a symbol.
  void assume(const SizeExpr &size, int64_t value);

private:
  /// The value of a size, all of whose symbols have been bound.
  int64_t sizeOf(const SizeExpr &size) const;
  /// The sizes of `box`, or of the least box around it that has one axis for each dimension.
  Shape hullOf(const Box &box) const;
  /// How much of its result `op` computes. Only a model that runs has values for a box's sizes.
  Box neededOf(mlir::Operation *op) const;
  llvm::Error bind(graph::BindOp op);
  void draw(graph::DrawOp op);
  llvm::Expected<Tensors> compute(mlir::Operation *op);
  llvm::Expected<Tensors> concatenate(graph::ConcatOp op);
  llvm::Expected<Tensors> produce(graph::ProducerOp op, llvm::ArrayRef<Lane> argument);
  llvm::Expected<Tensors> reduce(graph::ReduceOp op);
  llvm::Error combineTerms(graph::ReduceOp op, llvm::ArrayRef<int64_t> domain, int64_t length,
                           llvm::MutableArrayRef<Lane> totals);
  llvm::Error contract(graph::ReduceOp op, Contraction &contraction,
                       llvm::MutableArrayRef<Lane> totals);
  llvm::Expected<Tensors> expand(graph::ProducerOp op);
  llvm::Expected<Tensors> routine(graph::RoutineOp op);
  llvm::Expected<Tensors> branch(graph::IfOp op);
  llvm::Expected<Tensors> loop(graph::LoopOp op);

  llvm::Expected<Tensors> elementsOf(mlir::ValueRange values);
  HostTensor elementsOfRoot(mlir::Value root);
  /// Has `use` run the program of `region`. In a model's run, threads share a large domain: each
  /// calls `use` with a program for some whole rows.
  llvm::Error interpret(mlir::Region &region, llvm::ArrayRef<int64_t> domain, int64_t rowLength,
                        llvm::function_ref<llvm::Error(RegionProgram &)> use);
  bool canAllocate(mlir::Value tensor);

  llvm::DenseMap<mlir::Value, HostTensor> &tensors;
  Budget budget;
  TensorObserver observer;
  llvm::DenseMap<unsigned, int64_t> symbols;
  uint64_t draws = 0;
  bool runsModel = false;
};

} // namespace castnn
