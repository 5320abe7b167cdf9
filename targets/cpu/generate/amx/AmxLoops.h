// The loops of a GEMM on AMX: over blocks of weights, tiles of rows and strips of columns. They are
// software-pipelined: the vector units run one tile's epilogue while AMX multiplies the next.
#pragma once

#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/schedule/AmxSchedule.h"

namespace castnn::cpu {

/// Gets the result's indices at a row's first column.
using ResultBody = llvm::function_ref<void(llvm::ArrayRef<Index>)>;

struct AmxOperands {
  /// Where a row of the left operand starts, and how far the next one is from it.
  llvm::function_ref<Pointer(const Index &row)> row;
  int64_t rowStride = 0;
  /// Whether no memory need lie beyond the last row. There are then at least a tile's rows.
  bool endsAtLastRow = false;
  /// The runs of the depth, as nested loops, and how far each is from the start of a row.
  Shape runs;
  llvm::function_ref<Index(llvm::ArrayRef<Index>)> runOffset;

  /// Those of `AmxPanels`.
  Pointer panels;
  Pointer starts;
  /// Whether the weights may be far from the core yet.
  Val areCold;

  /// Emits the body if the row is one of the result's.
  llvm::function_ref<void(const Index &row, ResultBody)> withResult;
};

/// Computes and stores the part of the result of `op` in those `tiles` and `strips`.
void multiplyOnAmx(KernelBuilder &k, graph::ProducerOp op, const AmxGemm &gemm,
                   const AmxSchedule &schedule, const Span &tiles, const Span &strips,
                   const AmxOperands &operands);

} // namespace castnn::cpu
