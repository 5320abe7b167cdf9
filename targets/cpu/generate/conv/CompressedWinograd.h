// Winograd's filter transform in each run. The transformed weights are several times as many as the
// filter's and need all the digits of a float, so a compressed filter is stored as it is.
#pragma once

#include "compiler/generate/CompressedMatrices.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

namespace castnn::cpu {

/// Transforms into scratch, as `WinogradSchedule::filter` says.
class CompressedWinogradFilter {
public:
  CompressedWinogradFilter(KernelBuilder &k, graph::ConvOp op, const WinogradSchedule &schedule,
                           int64_t lanes);
  CompressedWinogradFilter(const CompressedWinogradFilter &) = delete;
  CompressedWinogradFilter &operator=(const CompressedWinogradFilter &) = delete;
  ~CompressedWinogradFilter() = default;

  /// The panels of `point`, of which at least those of `block` are there. A kernel asks for each
  /// point of a block in turn.
  Pointer panelsAt(const Index &point, const Index &block);
  /// As `UnevenPatches::TapSource`, for the outputs from `column` on.
  Vals tapsAt(const Index &channel, const Index &column) const;

private:
  /// Stores the weights of `panels` at each point of one row of the points.
  void transformRow(const Index &row, const Span &panels, const Pointer &to);

  KernelBuilder &k;
  const WinogradSchedule &schedule;
  WinogradMatrices transforms;
  CompressedMatrices filter;
  CompressedMatrices::Bound taps;
  /// The transform's matrix, points x window.
  Pointer factors;
  Pointer scratch;
  /// From one point to the next.
  int64_t pitch;
};

} // namespace castnn::cpu
