// A `graph.loop` whose carried values are added while its body is built.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// An op's results are fixed when it is made, so the body grows in a draft.
class RolledLoop {
public:
  /// Moves the insertion point into the body.
  explicit RolledLoop(TensorBuilder &builder);

  /// Runs `build` in front of the loop.
  template <typename Build>
  auto before(Build build) {
    mlir::OpBuilder::InsertionGuard guard(builder.ir());
    builder.ir().setInsertionPoint(draft);
    return build();
  }

  /// Gives the value that a trip sees.
  Tensor carry(const Tensor &initial);
  Tensor carryFilled(DType dtype, const Sizes &sizes, double value);
  void setNext(const Tensor &carried, const Tensor &next);

  /// Moves the insertion point behind the loop, which is conditional if it gets the two flags.
  /// Gives the last flag then.
  Tensor finish(const Size &trips, const Tensor &starts = {}, const Tensor &proceeds = {});
  Tensor last(const Tensor &carried);

private:
  TensorBuilder &builder;
  graph::LoopOp draft;
  graph::LoopOp loop;
  mlir::Block &body;
  llvm::SmallVector<mlir::Value> inits;
  llvm::SmallVector<mlir::Value> nexts;
};

} // namespace castnn::onnx
