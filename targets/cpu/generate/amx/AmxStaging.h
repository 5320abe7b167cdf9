// Copies the left operand of a GEMM on AMX into scratch, as the evenly spaced rows that a tile
// register loads. Floats are rounded to bf16 on the way.
#pragma once

#include "compiler/shapes/ConvShape.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/schedule/AmxSchedule.h"

namespace castnn::cpu {

class AmxStaging {
public:
  /// With room for `blockTiles` tiles of the first operand of `op`.
  AmxStaging(KernelBuilder &k, mlir::Operation *op, const AmxGemm &gemm, int64_t blockTiles);

  /// Where a row starts, counted from the first that is staged.
  Pointer row(const Index &number) const { return staged + number * gemm.rowStride; }
  /// How far from there the taps of a window's run are.
  Index runOffset(const ConvShape &shape, llvm::ArrayRef<Index> taps) const;

  void stageRows(const Span &rows, llvm::function_ref<Pointer(const Index &row)> input) const;
  /// Stages all that the windows of `rows` read, with the padding filled in.
  void stageWindows(const Span &rows, const ConvShape &shape, const Index &group) const;

private:
  void stageLine(const ConvShape &shape, const Pointer &line, const Span &pixels, Indices start,
                 Val isInside) const;
  void copyChannels(const Pointer &to, const Pointer &from) const;
  /// Writes `count` zeros, or zero points, and up to a vector more.
  void pad(const Pointer &to, const Index &count) const;

  KernelBuilder &k;
  mlir::Value input;
  const AmxGemm &gemm;
  mlir::IntegerAttr zeroPoint;
  int64_t planeSize;
  Pointer staged;
};

} // namespace castnn::cpu
