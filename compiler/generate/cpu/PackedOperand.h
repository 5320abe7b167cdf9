// The right operand of a product, rearranged into the panels that its kernel reads in order.
#pragma once

#include "compiler/generate/cpu/Contraction.h"

namespace castnn::cpu {

/// A constant is packed by the compiler, unless weights must stay small and the zeros would be
/// many. A narrow one stays narrow. Anything else is packed by a kernel that runs first.
class PackedOperand {
public:
  using Source = MatrixSource;

  /// `tensor` is an operand of `op`.
  PackedOperand(PlanBuilder &plan, mlir::Operation *op, const InstructionSet &isa,
                mlir::Value tensor, const PanelLayout &layout, Source source);

  /// All the panels, as floats.
  Pointer in(KernelBuilder &k) const;
  /// Makes one of the matrices the right operand, in the form that suits the schedule and the step.
  void supply(KernelBuilder &k, const ContractionSchedule &schedule, const Index &matrix,
              ContractionOperands &operands) const;

private:
  HostTensor packed;
  std::optional<NarrowMatrices> narrow;
  ExchangeBuffer packedByKernel;
  bool staysInCache;
};

/// Where the elements of a constant operand are. It is strided, so an element's offset is a sum of
/// one term for each of its indices.
struct StridedMatrices {
  StridedMatrices(mlir::Value tensor, const PanelLayout &layout, PackedOperand::Source source);

  HostTensor elements;
  std::vector<int64_t> batches;
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

/// The batch sizes of a matmul's operand, with 1 where it is broadcast and so packed once.
Shape distinctMatrices(mlir::Value operand);

/// Packs a constant `tensor` as floats, whatever it holds.
HostTensor packPanels(mlir::Value tensor, const PanelLayout &layout, PackedOperand::Source source);

} // namespace castnn::cpu
