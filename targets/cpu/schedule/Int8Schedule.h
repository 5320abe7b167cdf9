// Schedules int8 GEMMs. A step of their depth is a group of 32 bits, as a float is, so the tiles
// are those of floats; but each task first stages its rows.
#pragma once

#include "targets/cpu/schedule/DirectSchedule.h"
#include "targets/cpu/schedule/WindowSchedule.h"

namespace castnn {

/// The depth of `shape` is in elements, of which a step takes `group`.
GemmSchedule scheduleInt8Rows(GemmShape shape, int64_t group, const InstructionSet &isa);

/// Whether an input of so many channels can go through a saturating instruction, with its large
/// pairs apart.
bool canTakeOutLargePairs(int64_t channels, const InstructionSet &isa);
/// Whether that would beat the exact instruction, if `largeShare` of the pairs are large. The depth
/// of `shape` is in elements.
bool prefersSmallPairs(const GemmShape &shape, double largeShare, const InstructionSet &isa);

/// How many elements of a window are neighbours in the staged slab.
int64_t windowRun(const ConvShape &shape);
GroupedDepth int8WindowDepth(const ConvShape &shape, int64_t group);
/// The schedule always has a slab.
DirectSchedule scheduleInt8Windows(const ConvShape &shape, int64_t group,
                                   const InstructionSet &isa);

/// Each task takes `tileRows` whole rows of tiles, through a share of the panels.
struct Int8WinogradSchedule {
  /// The sides of a tile of outputs, of the filter, and of the inputs that a tile reads.
  static constexpr int64_t tile = 4;
  static constexpr int64_t taps = 3;
  static constexpr int64_t patch = tile + taps - 1;

  Int8WinogradSchedule(const ConvShape &shape, int64_t tileRows, int64_t maxHeight,
                       int64_t panelWidth);

  int64_t tileRows = 0;
  int64_t tileColumns = 0;
  int64_t rowTasks = 0;
  int64_t columnTasks = 0;
  int64_t panelWidth = 0;
  /// Of a task's tiles, as the rows of its GEMMs.
  RowTiling tiling;
  double cycles = 0;

  int64_t tilesPerTask() const { return tileRows * tileColumns; }
};

/// What multiplies the transformed operands; null if the target has nothing for any int16.
const GemmInstruction *int16Instruction(const InstructionSet &isa);
Int8WinogradSchedule scheduleInt8Winograd(const ConvShape &shape, const InstructionSet &isa);
std::optional<std::string> whyNotInt8Winograd(const ConvShape &shape, const InstructionSet &isa);
bool winogradSavesInt8Work(const ConvShape &shape, const InstructionSet &isa);

/// For `batch` GEMMs of `rows` x `depth` by `depth` x `columns`, none of which is zero.
std::optional<std::string> whyNotInt8Rows(int64_t batch, int64_t rows, int64_t depth,
                                          int64_t columns, const InstructionSet &isa);
std::optional<std::string> whyNotInt8Gemm(const ConvShape &shape, const InstructionSet &isa);
/// A sliding window sums in floats, as long as those are exact.
std::optional<std::string> whyNotInt8Window(WindowKind kind, const ConvShape &shape,
                                            const InstructionSet &isa);

} // namespace castnn
