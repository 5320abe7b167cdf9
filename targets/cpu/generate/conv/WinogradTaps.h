// The filter of a Winograd convolution. Its transform is several times as large, so the bundle
// holds the taps, and kernels transform them.
#pragma once

#include "targets/cpu/generate/gemm/PackedOperand.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

namespace castnn::cpu {

class WinogradTaps {
public:
  WinogradTaps(PlanBuilder &plan, graph::ConvOp op, const WinogradSchedule &schedule,
               const InstructionSet &isa);

  /// Some channels of one piece of the window, by some panels of the schedule's GEMM.
  struct Block {
    Index piece;
    Span channels;
    Span panels;
    /// If set, only this row of the points.
    std::optional<Index> row;
  };

  /// The taps as arguments of one kernel.
  class Bound {
  public:
    Bound(KernelBuilder &k, const WinogradTaps &owner);

    /// A vector of the weights from `column` on. `tap` has an index for each axis.
    Val load(llvm::ArrayRef<Index> tap, const Index &channel, const Index &column) const;
    /// Fetches all the taps of `piece` from one channel to a block of columns.
    void prefetch(const Index &piece, const Index &channel, const Index &firstColumn) const;

    /// Stores the block at each point, in panels of `depth` rows. `to` is where its first channel
    /// would be in panel 0, and the points are `pointPitch` apart.
    void transform(const Block &block, const Pointer &to, int64_t depth, int64_t pointPitch) const;
    /// Stores one panel of the whole transformed filter, which starts at `to`.
    void transformPanel(const Index &panel, const Pointer &to) const;

  private:
    /// As `load`, for tap `number` of a piece. Past the window's end it is zero.
    Val loadInPiece(const Index &piece, int64_t number, const Index &channel,
                    const Index &column) const;
    Vals rowFactors(const Index &row) const;
    Index rowOf(llvm::ArrayRef<Index> tap, const Index &channel) const;
    Pointer addressOf(const Index &row, const Index &column) const;

    KernelBuilder &k;
    const WinogradTaps &owner;
    Pointer floats;
    std::optional<CompressedMatrices::Bound> codes;
  };

  /// From one point to the next in the whole transformed filter.
  int64_t pointPitch() const { return oddCacheLines(schedule.gemm.packedSize()); }
  int64_t transformedSize() const { return schedule.gemm.shape.batch * pointPitch(); }
  /// The whole transformed filter, worked out by the compiler.
  HostTensor transformed() const;

private:
  /// As a `MatrixSource`.
  Indices indicesOf(const Index &row, const Index &column) const;
  Indices tapOf(const Index &piece, int64_t number) const;

  mutable graph::ConvOp op;
  const WinogradSchedule &schedule;
  Lanes lanes;
  Shape window;
  /// The rows are the taps of each channel in turn, so a block is read in order.
  PanelLayout layout;
  std::optional<PackedOperand> packed;
  std::optional<CompressedMatrices> compressed;
};

} // namespace castnn::cpu
