// Schedules products of bytes. A step of their depth is a group of 32 bits, as a float is, so the
// tiles are those of floats; but each task first stages its rows.
#pragma once

#include "compiler/select/DirectSchedule.h"
#include "compiler/select/WindowSchedule.h"

namespace castnn {

/// `batch` products of `rows` x `depth` by `depth` x `columns`, in elements, of which a step takes
/// `group`.
ContractionSchedule scheduleIntegerRows(int64_t batch, int64_t rows, int64_t depth, int64_t columns,
                                        int64_t group, const InstructionSet &isa);

/// Whether products of bytes with their large pairs apart would beat products of words. `zeroPoint`
/// counts from the least byte.
bool prefersSmallPairs(int64_t depth, int64_t columns, int64_t zeroPoint,
                       const InstructionSet &isa);

/// How many elements of a window are neighbours in the staged box.
int64_t windowRun(const ConvShape &shape);
/// The schedule always has a box.
DirectSchedule scheduleIntegerWindows(const ConvShape &shape, const InstructionSet &isa);

/// Each task takes `tileRows` whole rows of tiles, through a share of the panels.
struct IntegerWinogradSchedule {
  /// The sides of a tile of outputs, of the filter, and of the inputs that a tile reads.
  static constexpr int64_t tile = 4;
  static constexpr int64_t taps = 3;
  static constexpr int64_t patch = tile + taps - 1;

  int64_t tileRows = 0;
  int64_t tileColumns = 0;
  int64_t rowTasks = 0;
  int64_t columnTasks = 0;
  int64_t panelWidth = 0;
  /// Of a task's tiles, as the rows of its products.
  RowTiling tiling;
  double cycles = 0;

  int64_t tilesPerTask() const { return tileRows * tileColumns; }
};

IntegerWinogradSchedule scheduleIntegerWinograd(const ConvShape &shape, const InstructionSet &isa);
std::optional<std::string> whyNotIntegerWinograd(const ConvShape &shape, const InstructionSet &isa);
bool winogradSavesIntegerWork(const ConvShape &shape, const InstructionSet &isa);

/// For the sizes of `scheduleIntegerRows`, none of which is zero.
std::optional<std::string> whyNotIntegerRows(int64_t batch, int64_t rows, int64_t depth,
                                             int64_t columns, const InstructionSet &isa);
std::optional<std::string> whyNotIntegerProduct(const ConvShape &shape, const InstructionSet &isa);
/// A sliding window sums in floats, as long as those are exact.
std::optional<std::string> whyNotIntegerWindow(WindowKind kind, const ConvShape &shape,
                                               const InstructionSet &isa);

} // namespace castnn
