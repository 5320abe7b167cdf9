// Winograd's filter transform in each run. The transformed weights are several times as many as
// the filter's and need all the digits of a float, so a narrow filter is stored as it is.
#pragma once

#include "compiler/generate/NarrowMatrices.h"
#include "compiler/select/WinogradSchedule.h"

namespace castnn::cpu {

class NarrowWinogradFilter {
public:
  /// Comes before the kernel that multiplies is begun. If several tasks use each weight, launches a
  /// kernel that puts them all into exchange memory, from `exchangeOffset` bytes on.
  NarrowWinogradFilter(graph::ConvOp op, const WinogradSchedule &schedule,
                       const InstructionSet &isa, PlanBuilder &plan, int64_t exchangeOffset);

  /// The panels of the first point, of which at least those of `block` are there.
  Pointer panelsFor(KernelBuilder &k, const Index &block) const;
  /// The distance from the panels of one point to those of the next.
  int64_t pointPitch() const { return pitch; }

private:
  /// Stores the weights of one input channel, in one panel, at each point.
  void transformRow(KernelBuilder &k, const NarrowMatrices::Bound &taps, const Pointer &panels,
                    const Index &panel, const Index &channel) const;
  Pointer inExchange(KernelBuilder &k) const;

  const WinogradSchedule &schedule;
  WinogradMatrices transforms;
  NarrowMatrices filter;
  int64_t exchangeOffset;
  int64_t pitch;
};

} // namespace castnn::cpu
