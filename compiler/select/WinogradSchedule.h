// Schedules a Winograd convolution: one matrix product at each point, whose rows are the patches.
#pragma once

#include "compiler/select/ContractionSchedule.h"
#include "compiler/select/ConvShape.h"
#include "compiler/select/WinogradMatrices.h"

namespace castnn {

/// Where the transformed filter comes from. A narrow one is transformed by each run: whole if that
/// stays in cache, and else for one block and one row of the points just before their products.
enum class WinogradFilter : uint8_t { Stored, OncePerThread, ByRowsOfPoints };

/// A task transforms its patches, and then for each block of columns multiplies at every point and
/// transforms the sums back, so that neither leaves the cache.
struct WinogradSchedule {
  WinogradVariant variant;
  /// Patches down and across one image.
  int64_t patchRows = 0;
  int64_t patchColumns = 0;
  /// Its batch is the points, all of which one task takes unless they are shared.
  ContractionSchedule product;
  /// With too few patches and columns for all threads, tasks share out the points too, and a third
  /// kernel transforms the sums.
  bool sharesPoints = false;
  WinogradFilter filter = WinogradFilter::Stored;

  /// Where tasks share their patches, a kernel of its own transforms those first.
  bool transformsFirst() const { return sharesPoints || product.columnTasks > 1; }
};

std::optional<std::string> whyNotWinograd(const ConvShape &shape, WinogradVariant variant);
WinogradSchedule scheduleWinograd(const ConvShape &shape, WinogradVariant variant,
                                  const InstructionSet &isa);
double winogradCycles(const ConvShape &shape, WinogradVariant variant, const InstructionSet &isa);

} // namespace castnn
