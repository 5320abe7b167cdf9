// The matrix product at the heart of matmul, direct convolution and Winograd's algorithm.
#pragma once

#include "compiler/generate/cpu/product/NarrowPanels.h"
#include "compiler/generate/cpu/product/ProductStep.h"
#include "compiler/select/ContractionSchedule.h"

namespace castnn::cpu {

/// One of the nested loops that make up the depth of a product.
struct DepthLoop {
  /// In steps.
  int64_t extent;
  /// In the left operand, in elements.
  int64_t stride;
};

/// The part of the work that one task has.
struct ContractionTask {
  Index batch;
  Span lines;
  Span tiles;
  Span blocks;
};

/// Takes the kernel's task number apart. `batches` products are shared out.
ContractionTask beginTask(KernelBuilder &k, const ContractionSchedule &schedule, int64_t batches);

/// The rows that `tiles` cover.
Span rowsOf(Builder &b, const RowTiling &tiling, const Span &tiles);

/// Loops over `tiles`, with one copy of `body` for each of their two heights.
void forEachTile(
    Builder &b, const RowTiling &tiling, const Span &tiles,
    llvm::function_ref<void(const Index &tile, const Index &firstRow, int64_t rows)> body);

using TileHook = llvm::function_ref<void(const Index &line, const Index &tile)>;

struct ContractionOperands {
  /// Where a row of the left operand starts.
  llvm::function_ref<Pointer(const Index &line, const Index &row)> row;
  /// Outermost first, in the order in which the right operand is packed.
  llvm::SmallVector<DepthLoop> depth;
  /// The right operand, packed.
  Pointer panels;
  /// How far after this block's panels those that are needed next start, in columns times steps.
  Index nextBlock;
  /// Takes the finished sums of neighbouring columns.
  llvm::function_ref<void(const Index &line, const Index &row, const Index &column, Val, Lanes)>
      finish;
  bool finishIsHeavy = false;
  const ProductStep *step = &ProductStep::ofFloats();
  /// If set, what the integer sums of each column start from, in whole vectors.
  Pointer starts;
  /// Takes the place of `panels`. A lone tile widens these in registers; otherwise each pass first
  /// widens its block into scratch.
  std::optional<NarrowPanels> narrow;
  TileHook beforeTile;
  /// Only `multiplyBlocks` calls it.
  llvm::function_ref<void(const Index &block)> beforeBlock;
};

/// Multiplies the task's rows by one block of columns.
void multiplyBlock(KernelBuilder &k, const InstructionSet &isa, const ContractionSchedule &schedule,
                   const ContractionTask &task, const Index &block,
                   const ContractionOperands &operands);

/// Multiplies them by each of the task's blocks in turn.
void multiplyBlocks(KernelBuilder &k, const InstructionSet &isa,
                    const ContractionSchedule &schedule, const ContractionTask &task,
                    ContractionOperands operands);

} // namespace castnn::cpu
