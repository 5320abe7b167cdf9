// Makes AVX2's products of bytes exact. They saturate where two neighbouring products pass 16 bits,
// which takes a pair of inputs whose sum is more than 256. After a ReLU few pairs are that large,
// so these are taken out of the staged rows, and their products are added apart.
#pragma once

#include "compiler/generate/cpu/integer/IntegerStep.h"
#include "compiler/generate/cpu/product/Contraction.h"

namespace castnn::cpu {

/// Rows count from the task's first. Everything lives in the task's scratch memory.
class LargePairs {
public:
  LargePairs(KernelBuilder &k, const InstructionSet &isa, const ContractionSchedule &schedule,
             const IntegerStep &step);

  /// Lists each step of the staged rows that has a large pair, and moves its odd bytes to the list.
  void takeOut(const Pointer &staged, const Index &rows, int64_t rowStride);
  /// Multiplies what was taken out by one block of the `panels`.
  void multiply(const Pointer &panels, const Index &rows, const Index &block);
  /// What a vector of sums lacks, in the block that was multiplied last.
  Val missing(const Index &row, const Index &column);

private:
  Index asIndex(Val word, int64_t most) {
    return k.bind(convert(word, k.ir().getIndexType()), 0, most);
  }
  Val asWord(const Index &index) { return convert(k.value(index), k.ir().getI32Type()); }
  Val listLargeSteps(const Pointer &row, const Index &firstStep, Val count);

  KernelBuilder &k;
  int64_t lanes;
  const ContractionSchedule &schedule;
  const IntegerStep &step;
  int64_t capacity;
  /// Of the block that was multiplied last.
  Index firstColumn;
  /// Weights that add up the first pair of a group, and weights for the second.
  Pointer selectors;
  /// For each entry of the list: its step, and a group that holds the bytes taken out.
  Pointer steps;
  Pointer taken;
  /// For each row: where its entries start, and where its products do. Those of a row without
  /// entries are the zeros at the front.
  Pointer firstEntries;
  Pointer productStarts;
  Pointer products;
};

} // namespace castnn::cpu
