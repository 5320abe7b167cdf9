// Schedules a Winograd convolution: one GEMM at each point, whose rows are the patches.
#pragma once

#include "compiler/shapes/ConvShape.h"
#include "compiler/shapes/WinogradMatrices.h"
#include "dialects/enums/ScheduleEnums.h"
#include "targets/cpu/schedule/GemmSchedule.h"

namespace castnn {

/// A task transforms its patches, and then for each block of columns multiplies at every point and
/// applies the output transform, so that neither leaves the cache.
struct WinogradSchedule {
  /// Sets the patches, and the shape of the GEMM.
  WinogradSchedule(const ConvShape &shape, WinogradVariant variant);

  WinogradVariant variant;
  /// The images, and the patches down and across one.
  Box patches;
  /// Its batch is the points, all of which one task takes unless they are shared.
  GemmSchedule gemm;
  /// With too few patches and columns for all threads, tasks share out the points too, and a third
  /// kernel applies the output transform.
  bool sharesPoints = false;
  WinogradFilter filter = WinogradFilter::Stored;

  /// Where tasks share their patches, a kernel of its own transforms those first.
  bool transformsFirst() const { return sharesPoints || gemm.columnTasks > 1; }
};

std::optional<std::string> whyNotWinograd(const ConvShape &shape, WinogradVariant variant);
WinogradSchedule scheduleWinograd(const ConvShape &shape, WinogradVariant variant,
                                  const InstructionSet &isa);
double winogradCycles(const ConvShape &shape, WinogradVariant variant, const InstructionSet &isa);

} // namespace castnn
