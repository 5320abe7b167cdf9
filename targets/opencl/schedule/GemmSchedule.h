// The ways to spread a GEMM over work-items, and when each applies. Free of MLIR.
#pragma once

#include "dialects/enums/ScheduleEnums.h"
#include "targets/opencl/schedule/DeviceProfile.h"

namespace castnn::opencl {

/// Accumulators, and the operands once loaded, are floats or integers of 32 bits.
constexpr int64_t accumulatorBytes = 4;

/// `batch` GEMMs of a rows x depth matrix and a depth x columns matrix.
struct GemmShape {
  int64_t batch = 1, rows = 0, columns = 0, depth = 0;
  /// The left matrix is a convolution's windows, so each load works out a position and checks it.
  bool gathers = false;
  /// The left matrix can be loaded four steps of the depth at a time.
  bool loadsVectors = true;
};

/// A work-group computes `rows` x `columns` results, `depth` terms in each step. A work-item holds
/// `itemRows` x `itemColumns` accumulators, over one of `slices` parts of each step.
struct Tile {
  int64_t rows, columns, depth;
  int64_t itemRows, itemColumns, slices;
  Staging staging;
  /// Local memory holds the left operand depth-major, so that one load gives four rows.
  bool transposes = false;

  /// Keeps the rows of the staged left operand in different banks.
  static constexpr int64_t rowPadding = 4;

  int64_t itemsDown() const { return rows / itemRows; }
  int64_t itemsAcross() const { return columns / itemColumns; }
  int64_t groupSize() const { return itemsDown() * itemsAcross() * slices; }
  /// If not, the work-items are independent, and run in groups of any size.
  bool cooperates() const { return staging != Staging::None || slices > 1; }

  /// The elements of local memory that one step's left operand takes, and both operands.
  int64_t stagedLeft() const {
    return transposes ? depth * (rows + rowPadding) : rows * (depth + rowPadding);
  }
  int64_t stage() const { return stagedLeft() + depth * columns; }
  int64_t localElements() const;
  int64_t localBytes() const { return localElements() * accumulatorBytes; }
  /// An estimate, for one work-item.
  int64_t registers() const;

  /// For example "64x64x16-8x8-s2-single-t".
  std::string name() const;
  bool operator==(const Tile &) const = default;
};

struct GemmSchedule {
  Tile tile;
  /// Split-K: this many groups share the depth, and another kernel adds up their partial sums.
  int64_t splits = 1;

  std::string name() const;
};

/// The tiles that selection and tuning choose from.
llvm::ArrayRef<Tile> tileMenu();

/// The tiles to fall back on when a device cannot run `best`, in order. The last runs anywhere.
std::vector<Tile> fallbacksOf(const Tile &best);

/// The tile that asks least of a device.
Tile plainestTile();

/// Why the schedule should not be used, or the empty string. Defined for any shape and profile.
llvm::StringRef obstacleTo(const GemmSchedule &schedule, const GemmShape &shape,
                           const DeviceProfile &profile);

/// The same for split-K alone.
llvm::StringRef obstacleToSplits(int64_t splits, int64_t stepDepth, const GemmShape &shape,
                                 const DeviceProfile &profile);

} // namespace castnn::opencl
