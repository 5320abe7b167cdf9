// Makes AVX2's `vpmaddubsw` exact. It saturates where the sum of two neighbouring products passes
// int16, which takes a large pair of inputs and a large pair of weights. Few pairs of inputs are
// large enough for any of their weights, so these are taken out of the staged rows, and their
// products are added apart.
#pragma once

#include "targets/cpu/generate/gemm/Gemm.h"
#include "targets/cpu/generate/int8/Int8Microkernel.h"

namespace castnn::cpu {

/// Everything lives in the task's scratch memory.
class LargePairs {
public:
  /// A task stages up to `pixels` times the channels of `op`, and computes up to `rows` rows. The
  /// depth of a row is made of runs of `runPixels` neighbouring pixels. In a matmul, it is one.
  struct Sizes {
    int64_t pixels;
    int64_t rows;
    int64_t runPixels = 1;
  };

  LargePairs(KernelBuilder &k, mlir::Operation *op, const GemmSchedule &schedule,
             const Int8Microkernel &microkernel, Sizes sizes);

  /// Lists each step of the staged pixels that has a large pair, and moves its odd elements to the
  /// list.
  void takeOut(const Pointer &staged, const Index &pixels, int64_t pixelStride);

  /// Before the rows of a block are multiplied.
  void beginBlock(const Pointer &allPanels, const Index &block);
  /// Multiplies what was taken out of one row, which counts from the task's first. `pixelOf` gives
  /// the first pixel of each of its runs.
  void multiplyRow(const Index &row, llvm::function_ref<Index(const Index &run)> pixelOf);
  /// What a vector of accumulators lacks, in that block.
  Val missing(const Index &row, const Index &column);

private:
  Index asIndex(Val value, int64_t most) {
    return k.bind(convert(value, k.ir().getIndexType()), 0, most);
  }
  Val asInt32(const Index &index) { return convert(k.value(index), k.ir().getI32Type()); }
  Val listLargeSteps(const Pointer &staged, const Index &pixel, const Index &firstStep, Val count);
  void moveOddElements(const Pointer &step, const Index &entry);

  KernelBuilder &k;
  const GemmSchedule &schedule;
  const Int8Microkernel &microkernel;
  int64_t lanes;
  Sizes sizes;
  int64_t channels;
  int64_t pixelSteps;
  int64_t capacity;
  Pointer bounds;
  /// For each entry of the list: its step among those of all pixels, and a group that holds the
  /// elements taken out.
  Pointer steps;
  Pointer taken;
  /// For each pixel: where its entries start.
  Pointer firstEntries;
  /// For each row: where its products start. Those of a row without entries are the zeros at the
  /// front.
  Pointer productStarts;
  Pointer products;
  /// Of the block.
  Pointer panels;
  Index panelCount;
  Index firstColumn;
};

} // namespace castnn::cpu
