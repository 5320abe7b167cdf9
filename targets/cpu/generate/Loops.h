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

/// The same for sizes that may vary.
Span shareOf(Builder &b, const Index &part, const Index &parts, const Index &total);

/// The first `live` of some neighbouring indices count. Memory has `room` for a number whose
/// remainder by a vector's lanes is known, so a run may round up to whole vectors.
struct Length {
  Length(int64_t size) : live(size), room(size) {}
  Length(Index live, Index room) : live(std::move(live)), room(std::move(room)) {}
  /// Up to the last element of `box`.
  Length(KernelBuilder &k, const Box &box)
      : live(k.size(box.reach())), room(product(box.shape())) {}

  bool isFixed() const { return live.asConstant() && live == room; }

  Index live;
  Index room;
};

inline int64_t elementsPerCacheLine(mlir::Type element) {
  return cacheLineBytes / graph::elementBytes(element);
}

/// `floats` rounded up to an odd number of cache lines. Rows so far apart fall into different sets.
inline int64_t oddCacheLines(int64_t floats) {
  return (ceilDiv(floats, cacheLineFloats) | 1) * cacheLineFloats;
}

/// Shares `count` items among the kernel's tasks, and loops over those of the running one. Where
/// the work of an item varies, as `itemSize` does, `cyclesPerItem` is for its bound.
void forEachItem(KernelBuilder &k, llvm::StringRef name, const SizeExpr &count,
                 double cyclesPerItem, llvm::function_ref<void(const Index &)> body,
                 const SizeExpr &itemSize = 1);

/// The same with a given number of `tasks`.
void shareItems(KernelBuilder &k, llvm::StringRef name, const SizeExpr &count,
                const SizeExpr &tasks, llvm::function_ref<void(const Index &)> body);

/// Gets the first of some neighbouring indices, and the lanes that cover them.
using VectorBody = llvm::function_ref<void(const Index &, Lanes)>;

/// Covers `size` indices with whole vectors, and one that is partly filled if need be. With
/// `parts`, covers one share of them. A `heavy` body is interleaved with those of the next vectors.
void forEachVector(KernelBuilder &k, llvm::StringRef name, const Length &size, int64_t width,
                   VectorBody body, const Index &part = 0, int64_t parts = 1, bool heavy = false);

/// The same without rounding up: what a run leaves past its whole vectors is done in scalars.
void forEachVectorExactly(KernelBuilder &k, llvm::StringRef name, const Box &box, int64_t width,
                          VectorBody body, const Index &part, int64_t parts, bool heavy = false);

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

/// `values` in the lanes that are in use, and `filler`, a vector, in the others.
Val fillUnused(Val values, Lanes lanes, Val filler);

Val combineLanes(graph::Combiner combiner, Val vector);
/// Combines `size` values, which `element` gives a vector at a time, into a scalar. They are
/// floats, unless there is a `type`.
Val reduceVectors(KernelBuilder &k, graph::Combiner combiner, llvm::ArrayRef<Index> outerSizes,
                  const Length &size, int64_t width,
                  llvm::function_ref<Val(const Indices &outer, const Index &, Lanes)> element,
                  mlir::Type type = {});

/// Hands `values`, in rows of `perRow`, to `finish`. If that is `heavy`, they pass through memory
/// and the code for a row is emitted once, in a loop, which spares both code and registers.
/// With `liveRows`, only so many rows are finished.
void finishRows(KernelBuilder &k, const Vals &values, int64_t perRow, bool heavy,
                llvm::function_ref<void(const Index &row, int64_t column, Val)> finish,
                const std::optional<Index> &liveRows = std::nullopt);
bool isHeavy(mlir::Region &epilogue);

} // namespace castnn::cpu
