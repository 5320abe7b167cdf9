// The right operand of a GEMM on AMX, in panels of 16 columns. Each 64 bytes of a panel hold two
// bf16 or four int8 of each column, which is a row of a tile register.
#pragma once

#include "compiler/generate/KernelBuilder.h"
#include "compiler/generate/PanelLayout.h"
#include "targets/cpu/schedule/AmxSchedule.h"

namespace castnn::cpu {

/// A constant is packed by the compiler, and anything else by a kernel that runs first.
class AmxPanels {
public:
  /// Of the second operand of `op`. The rows of `source` are the taps and then their channels. A
  /// run needs the `live` matrices.
  AmxPanels(PlanBuilder &plan, mlir::Operation *op, const AmxGemm &gemm, MatrixSource source,
            const Box &live);

  Pointer panels(KernelBuilder &k, const Index &matrix) const;
  /// What the accumulators of its columns start from: minus the zero point times the sum of their
  /// weights. Null if that is zero.
  Pointer starts(KernelBuilder &k, const Index &matrix) const;

private:
  int64_t allColumns() const { return layout.batch * layout.paddedColumns(); }
  /// Where a row of the matrix is in the packed depth.
  int64_t packedRow(int64_t row) const;

  template <typename Element>
  HostTensor packConstant(MatrixSource source) const;
  HostTensor sumColumns() const;
  void launchPacking(KernelBuilder &k, MatrixSource source, const Box &live) const;

  mlir::Value tensor;
  const AmxGemm &gemm;
  PanelLayout layout;
  mlir::Type element;
  int64_t zeroPoint = 0;
  /// The first two for a constant, and else the last two.
  HostTensor packed;
  HostTensor packedStarts;
  OpBuffer packedByKernel;
  OpBuffer startsByKernel;
};

/// Rounds vectors of floats to bf16, and puts the same lane of both side by side in an int32.
Val pairedBf16(Val first, Val second);

} // namespace castnn::cpu
