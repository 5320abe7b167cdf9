// The innermost loop of a map's kernel: its last loops run as one, across the lanes of vectors.
#pragma once

#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/map/MapNest.h"

namespace castnn::cpu {

class MapColumns {
public:
  /// Where a read's element in `column` has been staged; null if it was not.
  using Staged = llvm::function_ref<Pointer(graph::ReadOp, const Index &column)>;

  /// Takes as many loops as it can, but none before `outermost`.
  MapColumns(MapNest loopNest, const InstructionSet &isa, int64_t outermost = 0);

  const MapNest &nest() const { return original; }
  Box rows() const { return original.loops.slice(0, first); }
  Box columns() const { return original.loops.slice(first, original.loops.rank()); }
  bool usesVectors() const { return width > 1; }
  /// Whether the columns join loops that memory does not, so that vectors are put together from
  /// short runs in a pattern that repeats.
  bool isPeriodic() const { return periodic; }
  double cyclesPerRow() const;

  /// The counters of any whole vector, in any row.
  Indices anyVector() const { return countersOfVector(first, 1, 0); }
  Lanes anyLanes() const;

  /// Computes one of `parts` shares of a row.
  void emit(KernelBuilder &k, llvm::ArrayRef<Index> row, const Index &part, int64_t parts) const;
  /// Computes the columns of `span`, which starts at a whole number of vectors.
  void emit(KernelBuilder &k, llvm::ArrayRef<Index> row, const Span &span, Staged staged) const;

private:
  Indices countersOfVector(int64_t begin, int64_t period, int64_t vector) const;
  Indices countersAt(llvm::ArrayRef<Index> row, const Index &column) const;
  void findPeriod(int64_t outermost);
  void passInStridedReads();
  bool gainsFromVectors() const;
  void emitStep(KernelBuilder &k, llvm::ArrayRef<Index> row, const Index &column, Lanes step,
                Staged staged) const;
  void emitVector(KernelBuilder &k, llvm::ArrayRef<Index> row, const Index &column, Lanes lanes,
                  Staged staged) const;
  bool isHeavy() const;

  MapNest original;
  /// The same with a body that takes the values of `stridedReads` as arguments.
  MapNest fed;
  llvm::SmallVector<graph::ReadOp> stridedReads;
  /// The first loop of the columns.
  int64_t first;
  int64_t width;
  /// The vectors in one trip of the loop.
  int64_t vectorsPerStep = 1;
  bool periodic = false;
  bool groupsBytes = false;
};

} // namespace castnn::cpu
