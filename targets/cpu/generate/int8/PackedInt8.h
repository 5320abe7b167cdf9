// The right operand of an int8 GEMM, in panels whose columns hold a group for each step.
#pragma once

#include "targets/cpu/generate/gemm/PackedOperand.h"
#include "targets/cpu/generate/int8/Int8Microkernel.h"

namespace castnn::cpu {

/// A constant is packed by the compiler, and anything else by a kernel that runs first. Either way
/// the weights stay int8.
class PackedInt8 {
public:
  /// The depth is made of runs of elements that are neighbours in the left operand. Zeros fill each
  /// up to whole steps.
  struct Runs {
    int64_t length;
    /// Whether the first step of every run comes before the second of any.
    bool stepsFirst = false;
  };

  /// `layout` counts the depth in elements. A run needs only the `live` part of the matrices, if
  /// that is given. Its depth may vary only if that is one run, which a kernel then packs even from
  /// a constant.
  PackedInt8(PlanBuilder &plan, mlir::Operation *op, const Int8Microkernel &microkernel,
             mlir::Value tensor, const PanelLayout &layout, Runs runs, MatrixSource source,
             const std::optional<Box> &live = std::nullopt);
  /// A matrix for each group, whose rows are the taps and then the channels.
  static PackedInt8 ofFilter(PlanBuilder &plan, graph::ConvOp op,
                             const Int8Microkernel &microkernel, int64_t panelWidth, Runs runs);

  /// The panels of one matrix of the batch.
  Pointer panels(KernelBuilder &k, const Index &matrix) const;
  /// What the accumulators of its columns start from, in whole panels; null if that is zero.
  Pointer starts(KernelBuilder &k, const Index &matrix) const;

private:
  /// Where an element lies in its column's packed panel.
  Index placeInPanel(const Index &run, const Index &element, const Index &column) const;

  int64_t allColumns() const { return layout.batch * layout.paddedColumns(); }

  void packConstant(mlir::Value tensor, MatrixSource source);
  void launchPacking(KernelBuilder &k, mlir::Value tensor, MatrixSource source,
                     const Box &live) const;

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
  OpBuffer packedByKernel;
  OpBuffer startsByKernel;
};

/// A constant filter as one matrix, with a column for each output channel. Its rows are the taps,
/// and in each the channels.
ConstantMatrices columnsOfFilter(mlir::Value filter);

} // namespace castnn::cpu
