// The loops that CPU kernels share: a task's part of the work, and runs of vectors with a tail.
#pragma once

#include "compiler/generate/KernelBuilder.h"
#include "compiler/support/Counts.h"
#include "compiler/support/IndexLists.h"
#include "targets/cpu/isa/InstructionSet.h"

namespace castnn::cpu {

struct Span {
  Index begin;
  Index end;
};

/// Part number `part` of `parts` nearly equal ones of `total`.
inline Span shareOf(const Index &part, int64_t parts, int64_t total) {
  auto start = [&](const Index &number) {
    // An index has 32 bits on some targets, and the second form stays below `total`.
    return parts * total <= INT32_MAX ? number * total / parts
                                      : number * (total / parts) + number * (total % parts) / parts;
  };
  return {start(part), start(part + 1)};
}

inline int64_t elementsPerCacheLine(mlir::Type element) {
  return cacheLineBytes / graph::elementBytes(element);
}

/// `floats` rounded up to an odd number of cache lines. Rows so far apart fall into different sets.
inline int64_t oddCacheLines(int64_t floats) {
  return (ceilDiv(floats, cacheLineFloats) | 1) * cacheLineFloats;
}

/// Shares `count` items among the kernel's tasks, and loops over those of the running one.
void forEachItem(KernelBuilder &k, llvm::StringRef name, int64_t count, double cyclesPerItem,
                 llvm::function_ref<void(const Index &)> body);

/// The same with a given number of `tasks`.
void shareItems(KernelBuilder &k, llvm::StringRef name, int64_t count, int64_t tasks,
                llvm::function_ref<void(const Index &)> body);

/// Gets the first of some neighbouring indices, and the lanes that cover them.
using VectorBody = llvm::function_ref<void(const Index &, Lanes)>;

/// Covers `size` indices with whole vectors, and one that is partly filled if need be. With
/// `parts`, covers one share of them. A `heavy` body is interleaved with those of the next vectors.
void forEachVector(KernelBuilder &k, llvm::StringRef name, int64_t size, int64_t width,
                   VectorBody body, const Index &part = 0, int64_t parts = 1, bool heavy = false);

/// One of the runs of `width` channels, a whole number of vectors, into which all are cut.
struct ChannelBlock {
  Index number;
  int64_t width = 0;
};

/// Covers those of `channels` that are in `block`.
void forEachVectorOf(KernelBuilder &k, const ChannelBlock &block, int64_t channels, int64_t width,
                     VectorBody body);

/// `lhs * rhs + sum` on vectors, for an accumulator that stays in its register throughout a loop.
Val addProduct(Val lhs, Val rhs, Val sum);

/// `values` in the lanes that are in use, and `filler`, a vector of floats, in the others.
Val fillUnused(Val values, Lanes lanes, Val filler);

Val combineLanes(graph::Combiner combiner, Val vector);
/// Combines `size` values, which `element` gives a vector at a time, into a scalar.
Val reduceVectors(KernelBuilder &k, graph::Combiner combiner, llvm::ArrayRef<int64_t> outerSizes,
                  int64_t size, int64_t width,
                  llvm::function_ref<Val(const Indices &outer, const Index &, Lanes)> element);

/// Hands `values`, in rows of `perRow`, to `finish`. If that is `heavy`, they pass through memory
/// and the code for a row is emitted once, in a loop, which spares both code and registers.
void finishRows(KernelBuilder &k, const Vals &values, int64_t perRow, bool heavy,
                llvm::function_ref<void(const Index &row, int64_t column, Val)> finish);
bool isHeavy(mlir::Region &epilogue);

} // namespace castnn::cpu
