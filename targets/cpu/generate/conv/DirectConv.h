// A direct or pointwise convolution as an implicit GEMM, with no im2col copy of the windows.
#pragma once

#include "targets/cpu/generate/conv/PaddedSlab.h"
#include "targets/cpu/generate/gemm/Gemm.h"
#include "targets/cpu/generate/gemm/PackedOperand.h"
#include "targets/cpu/schedule/DirectSchedule.h"

namespace castnn::cpu {

/// Where neighbouring outputs are fewer steps of depth apart, unrolled taps along the line would
/// read the same elements, which compilers then keep in registers that the accumulators need. Those
/// taps then become the outer loops.
constexpr int64_t leastUnrolledDistance = 10;

/// The loops over a window's taps and channels.
struct WindowLoops {
  /// `strides` are those of each spatial dimension and of the channels.
  WindowLoops(const ConvShape &shape, llvm::ArrayRef<int64_t> strides);

  /// The taps and the channel at one step of depth.
  Indices filterIndices(const Index &step) const;

  llvm::SmallVector<size_t> order;
  llvm::SmallVector<DepthLoop> loops;
};

/// The input's indices at the first tap of the output's `position`, which starts with the image.
Indices windowCorner(const ConvShape &shape, Indices position, const Index &group);

/// Where the rows of one task lie in the convolution's tensors.
class DirectRows {
public:
  DirectRows(KernelBuilder &k, const ConvShape &shape, const DirectSchedule &schedule,
             const GemmTask &task)
      : k(k), shape(shape), schedule(schedule), task(task),
        positions(positionsOf(shape, schedule.rowDims, !schedule.slab.empty())) {}

  Index group() const { return task.batch % shape.groups; }
  /// The indices of a row's first tap, and of one of its results.
  Indices inInput(const Index &line, const Index &row) const;
  Indices inResult(const Index &line, const Index &row, const Index &column) const;

  SlabPlacement placeSlab() const;
  /// `strides` are the slab's, of each spatial dimension and then of the channels.
  Index offsetInSlab(const Index &line, const Index &row, llvm::ArrayRef<Index> origin,
                     llvm::ArrayRef<int64_t> strides) const;

private:
  Indices positionOf(const Index &line, const Index &row) const;

  KernelBuilder &k;
  const ConvShape &shape;
  const DirectSchedule &schedule;
  const GemmTask &task;
  Box positions;
};

/// Serves a kernel of its own, and a kernel that does other work too.
class DirectConv {
public:
  /// Packs the filter, and so comes before the kernel is begun.
  DirectConv(graph::ConvOp op, const DirectSchedule &schedule, const InstructionSet &isa,
             PlanBuilder &plan);

  /// Computes and stores the part of the result that one task of the schedule has.
  void emit(KernelBuilder &k, const GemmTask &task, TileHook beforeTile = nullptr);

private:
  graph::ConvOp op;
  const InstructionSet &isa;
  ConvShape shape;
  DirectSchedule schedule;
  std::optional<PaddedSlab> slab;
  WindowLoops window;
  PackedOperand filter;
};

} // namespace castnn::cpu
