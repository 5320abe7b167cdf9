// Lays constant weights out at compile time, so that kernels read neighbouring columns as vectors.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::opencl {

/// A constant tensor, under any views, seen as a batch of matrices.
struct ConstantMatrices {
  mlir::Value tensor;
  int64_t batch, depth, columns;
  /// The tensor's indices of one element. Its address must be a sum of one term for each argument.
  llvm::function_ref<Indices(const Index &batch, const Index &term, const Index &column)> indices;
};

/// Copies the elements into batch x depth x columns, with zeros that round the columns up to four.
HostTensor pack(const ConstantMatrices &matrices);

/// Packed weights, which any number of kernels can take as an argument.
class Weights {
public:
  Weights() = default;
  Weights(PlanBuilder &plan, const HostTensor &packed);

  explicit operator bool() const { return static_cast<bool>(pointer); }
  /// Floats of `shape`, which a launch that takes nothing but these weights must fill.
  Weights derived(llvm::ArrayRef<int64_t> shape) const;
  /// A function from a batch, a term and a column to their element.
  auto bind(KernelBuilder &k, bool readOnly = true) const {
    return [first = k.argument("weights", pointer, readOnly),
            layout = layout](llvm::ArrayRef<Index> at) { return first + linearize(at, layout); };
  }

private:
  mlir::Value pointer;
  Shape layout;
};

} // namespace castnn::opencl
