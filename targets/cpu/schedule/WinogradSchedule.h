// Schedules a Winograd convolution: one GEMM at each point, whose rows are the patches.
#pragma once

#include "dialects/enums/ScheduleEnums.h"
#include "targets/cpu/schedule/GemmSchedule.h"
#include "targets/cpu/schedule/WinogradAxes.h"

namespace castnn {

/// A task transforms its patches, and then for each block of columns multiplies at every point and
/// applies the output transform, so that neither leaves the cache.
struct WinogradSchedule {
  /// Sets the patches, and the shape of the GEMM.
  WinogradSchedule(const ConvShape &shape, WinogradVariant variant);

  WinogradAxes axes;
  /// The images, and the patches along each dimension of one.
  Box patches;
  /// Its batch is the points, all of which one task takes unless they are shared. Its depth is the
  /// input channels of each piece in turn.
  GemmSchedule gemm;
  /// With too few patches and columns for all threads, tasks share out the points too, and a third
  /// kernel applies the output transform.
  bool sharesPoints = false;
  WinogradFilter filter = WinogradFilter::Stored;
  /// Each block is transformed a row of points at a time, which then stays in the nearest cache.
  bool byRows = false;

  /// Where tasks share their patches, a kernel of its own transforms those first.
  bool transformsFirst() const { return sharesPoints || gemm.columnTasks > 1; }
  int64_t transformedBytes() const { return gemm.shape.batch * gemm.packedBytes(); }

  int64_t channels() const { return gemm.shape.depth / axes.pieces(); }
  /// A filter that is transformed by blocks makes a *pass* over all points for each block of its
  /// depth, which lies within one piece.
  int64_t passDepth() const { return std::min(gemm.maxBlockDepth, channels()); }
  int64_t passesPerPiece() const { return ceilDiv(channels(), passDepth()); }
  int64_t passes() const { return axes.pieces() * passesPerPiece(); }
  /// The GEMM of one pass, at one point.
  GemmSchedule passGemm() const;
};

std::optional<std::string> whyNotWinograd(const ConvShape &shape, WinogradVariant variant);

WinogradSchedule scheduleWinograd(const ConvShape &shape, WinogradVariant variant,
                                  WinogradFilter filter, const InstructionSet &isa);
/// The fastest schedule that does not store the transformed filter.
WinogradSchedule scheduleWinograd(const ConvShape &shape, WinogradVariant variant,
                                  const InstructionSet &isa);

/// For sizes that do not vary.
double winogradCycles(const WinogradSchedule &schedule, const InstructionSet &isa);
double winogradCycles(const ConvShape &shape, WinogradVariant variant, const InstructionSet &isa);

} // namespace castnn
