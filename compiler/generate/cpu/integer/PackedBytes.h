// The right operand of a product of bytes, in panels whose columns hold a group for each step.
#pragma once

#include "compiler/generate/cpu/integer/IntegerStep.h"
#include "compiler/generate/cpu/product/PackedOperand.h"

namespace castnn::cpu {

/// A constant is packed by the compiler, and anything else by a kernel that runs first. Either way
/// the weights stay bytes.
class PackedBytes {
public:
  /// The depth is made of runs of elements that are neighbours in the left operand. Zeros fill each
  /// up to whole steps.
  struct Runs {
    int64_t length;
    /// Whether the first step of every run comes before the second of any.
    bool stepsFirst = false;
  };

  /// `layout` counts the depth in elements.
  PackedBytes(PlanBuilder &plan, mlir::Operation *op, const IntegerStep &step, mlir::Value tensor,
              const PanelLayout &layout, Runs runs, MatrixSource source);
  /// A matrix for each group, whose rows are the taps and then the channels.
  static PackedBytes ofFilter(PlanBuilder &plan, graph::ConvOp op, const IntegerStep &step,
                              int64_t panelWidth, Runs runs);

  /// The panels of one matrix of the batch.
  Pointer panels(KernelBuilder &k, const Index &matrix) const;
  /// What the sums of its columns start from, in whole panels; null if that is zero.
  Pointer starts(KernelBuilder &k, const Index &matrix) const;

private:
  /// Where an element lies among the packed bytes of its column's panel.
  Index placeInPanel(const Index &run, const Index &element, const Index &column) const;

  int64_t allColumns() const { return layout.batch * layout.paddedColumns(); }

  void packConstant(mlir::Value tensor, MatrixSource source);
  void launchPacking(KernelBuilder &k, mlir::Value tensor, MatrixSource source) const;

  PanelLayout layout;
  int64_t group;
  int64_t stagedZero;
  int64_t runLength;
  bool stepsFirst;
  int64_t paddedRun;
  int64_t paddedDepth;
  /// The first two for a constant, and else the last two.
  HostTensor packed;
  HostTensor packedStarts;
  ExchangeBuffer packedByKernel;
  ExchangeBuffer startsByKernel;
};

} // namespace castnn::cpu
