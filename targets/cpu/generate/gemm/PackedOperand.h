// The right operand of a GEMM, rearranged into the panels that its kernel reads in order.
#pragma once

#include "targets/cpu/generate/gemm/Gemm.h"

namespace castnn::cpu {

/// A constant is packed by the compiler, unless weights must stay small and the zeros would be
/// many. A compressed one stays compressed. Anything else is packed by a kernel that runs first.
class PackedOperand {
public:
  /// `tensor` is an operand of `op`. A run needs only the `live` part of its matrices, if that is
  /// given: their batch dimensions, their rows and their columns.
  PackedOperand(PlanBuilder &plan, mlir::Operation *op, const InstructionSet &isa,
                mlir::Value tensor, const PanelLayout &layout, MatrixSource source,
                const std::optional<Box> &live = std::nullopt);

  /// All the panels, as floats.
  Pointer in(KernelBuilder &k) const;
  /// Makes one of the matrices the right operand, in the form that suits the schedule's
  /// microkernel.
  void supply(KernelBuilder &k, const GemmSchedule &schedule, const Index &matrix,
              GemmOperands &operands) const;

private:
  HostTensor packed;
  std::optional<CompressedMatrices> compressed;
  OpBuffer packedByKernel;
  bool staysInCache;
};

/// A constant operand, as matrices.
struct ConstantMatrices {
  ConstantMatrices(mlir::Value tensor, const PanelLayout &layout, MatrixSource source);

  HostTensor elements;
  MatrixOffsets offsets;
};

/// The matrices of a matmul's right operand. One that is broadcast counts once, and is packed once.
class DistinctMatrices {
public:
  explicit DistinctMatrices(mlir::Value operand);

  PanelLayout layout(int64_t width) const { return {product(batches), depth, columns, width}; }
  /// What a run of `matmul` needs of them.
  Box liveIn(graph::MatMulOp matmul) const;
  /// As a `MatrixSource`.
  Indices operator()(const Index &number, const Index &row, const Index &column) const;
  /// The matrix at the matmul's batch indices.
  Index numberAt(llvm::ArrayRef<Index> batch) const;

private:
  Shape batches;
  int64_t depth;
  int64_t columns;
};

/// Packs a constant `tensor` as floats, whatever it holds.
HostTensor packPanels(mlir::Value tensor, const PanelLayout &layout, MatrixSource source);

} // namespace castnn::cpu
