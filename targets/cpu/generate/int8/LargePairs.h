// Makes AVX2's `vpmaddubsw` exact. It saturates where the sum of two neighbouring products passes
// int16, which takes a pair of inputs whose sum is more than 256. After a ReLU few pairs are that
// large, so these are taken out of the staged rows, and their products are added apart.
#pragma once

#include "targets/cpu/generate/gemm/Gemm.h"
#include "targets/cpu/generate/int8/Int8Microkernel.h"

namespace castnn::cpu {

/// Rows count from the task's first. Everything lives in the task's scratch memory.
class LargePairs {
public:
  LargePairs(KernelBuilder &k, const InstructionSet &isa, const GemmSchedule &schedule,
             const Int8Microkernel &microkernel);

  /// Lists each step of the staged rows that has a large pair, and moves its odd elements to the
  /// list.
  void takeOut(const Pointer &staged, const Index &rows, int64_t rowStride);
  /// Multiplies what was taken out by one block of the `panels`.
  void multiply(const Pointer &panels, const Index &rows, const Index &block);
  /// What a vector of accumulators lacks, in the block that was multiplied last.
  Val missing(const Index &row, const Index &column);

private:
  Index asIndex(Val value, int64_t most) {
    return k.bind(convert(value, k.ir().getIndexType()), 0, most);
  }
  Val asInt32(const Index &index) { return convert(k.value(index), k.ir().getI32Type()); }
  Val listLargeSteps(const Pointer &row, const Index &firstStep, Val count);

  KernelBuilder &k;
  int64_t lanes;
  const GemmSchedule &schedule;
  const Int8Microkernel &microkernel;
  int64_t capacity;
  /// Of the block that was multiplied last.
  Index firstColumn;
  /// Weights that add up the first pair of a group, and weights for the second.
  Pointer selectors;
  /// For each entry of the list: its step, and a group that holds the elements taken out.
  Pointer steps;
  Pointer taken;
  /// For each row: where its entries start, and where its products do. Those of a row without
  /// entries are the zeros at the front.
  Pointer firstEntries;
  Pointer productStarts;
  Pointer products;
};

} // namespace castnn::cpu
