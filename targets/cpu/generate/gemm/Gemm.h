// The blocked GEMM of matmuls, direct convolutions and Winograd's algorithm: loops over cache
// blocks of a packed operand around a microkernel, as in Goto and van de Geijn's design and in
// BLIS.
#pragma once

#include "targets/cpu/generate/gemm/Microkernel.h"
#include "targets/cpu/schedule/GemmSchedule.h"

namespace castnn::cpu {

/// The part of the work that one task has.
struct GemmTask {
  Index batch;
  Span lines;
  Span tiles;
  Span blocks;
  /// Which of how many shares of the columns those blocks are.
  Index columnPart;
  Index columnParts;
};

/// Takes the kernel's task number apart. `batches` GEMMs are shared out.
GemmTask beginTask(KernelBuilder &k, const GemmSchedule &schedule, const SizeExpr &batches,
                   const InstructionSet &isa);

/// The rows that `tiles` cover.
Span rowsOf(KernelBuilder &k, const RowTiling &tiling, const Span &tiles);

/// Loops over `tiles`, with one copy of `body` for each of their two heights. They are those of
/// the bound.
void forEachTile(
    Builder &b, const RowTiling &tiling, const Span &tiles,
    llvm::function_ref<void(const Index &tile, const Index &firstRow, int64_t rows)> body);

using TileHook = llvm::function_ref<void(const Index &line, const Index &tile)>;

struct GemmOperands {
  /// Where a row of the left operand starts.
  llvm::function_ref<Pointer(const Index &line, const Index &row)> row;
  /// Outermost first, in the order in which the right operand is packed.
  llvm::SmallVector<DepthLoop> depth;
  /// The right operand, packed.
  Pointer panels;
  /// How far after this block's panels those that are needed next start, in columns times steps.
  Index nextBlock;
  /// Takes the finished accumulators of neighbouring columns.
  llvm::function_ref<void(const Index &line, const Index &row, const Index &column, Val, Lanes)>
      finish;
  bool finishIsHeavy = false;
  /// Null for fp32.
  const Microkernel *microkernel = nullptr;
  /// If set, what the integer accumulators of each column start from, in whole vectors.
  Pointer starts;
  /// Takes the place of `panels`. A lone tile widens these in registers; otherwise each pass first
  /// widens its block into scratch.
  std::optional<CompressedPanels> compressed;
  /// For a schedule's extension that multiplies 16-bit floats: the panels as they are stored.
  Pointer halfPanels;
  TileHook beforeTile;
  /// Only `multiplyBlocks` calls it.
  llvm::function_ref<void(const Index &block)> beforeBlock;
  /// Where the kernel works them out, they take the place of the schedule's.
  std::optional<Index> liveDepth;
  std::optional<Index> liveColumns;
};

/// Multiplies the task's rows by one block of columns.
void multiplyBlock(KernelBuilder &k, const InstructionSet &isa, const GemmSchedule &schedule,
                   const GemmTask &task, const Index &block, const GemmOperands &operands);

/// Multiplies them by each of the task's blocks in turn.
void multiplyBlocks(KernelBuilder &k, const InstructionSet &isa, const GemmSchedule &schedule,
                    const GemmTask &task, GemmOperands operands);

} // namespace castnn::cpu
