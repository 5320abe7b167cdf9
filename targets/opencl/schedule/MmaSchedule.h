// The ways to spread a GEMM over warps with tensor cores, and when each applies. Free of MLIR.
#pragma once

#include "dialects/enums/MmaInput.h"
#include "targets/opencl/schedule/GemmSchedule.h"

namespace castnn::opencl {

constexpr int64_t warpSize = 32;
/// One instruction multiplies `mmaRows` x `mmaDepth` packs by `mmaDepth` x `mmaColumns`.
constexpr int64_t mmaRows = 16, mmaColumns = 8, mmaDepth = 8;
/// A lane loads four neighbouring columns at once, so a warp takes columns in blocks of so many.
constexpr int64_t blockColumns = vectorLanes * mmaColumns;
constexpr int64_t packBytes = 4;

/// What computes the left matrix within the GEMM's own kernel.
struct Prologue {
  enum class Kind : uint8_t { None, Norm, Depthwise };

  Kind kind = Kind::None;
  int64_t taps = 0;

  explicit operator bool() const { return kind != Kind::None; }
};

/// A convolution or a matmul, as tensor cores take it. Depths count packs.
struct MmaLayer {
  MmaInput input;
  /// The bounds decide what applies, and the typical sizes what it costs.
  GemmShape bound, typical;
  /// The left operand lies in memory as packs, so it needs no conversion.
  bool hasLeftPacks = false;
  /// What the epilogue writes for each result, and what it reads of shortcuts.
  int64_t resultBytes = accumulatorBytes, shortcutBytes = 0;
  Prologue prologue;

  /// Names the layer in tuning records, by its typical sizes.
  std::string key() const;
};

/// The members are those of `#opencl.mma`, and the last says which of a GEMM's two it is.
struct MmaTile {
  int64_t rows, columns, depth;
  int64_t warpRows, warpColumns, slices;
  int64_t stages = 0;
  /// Each four warps multiply by `wgmma`. All have all columns, and both operands have `stages`.
  bool inWarpgroups = false;

  int64_t warpsDown() const { return rows / warpRows; }
  int64_t warpsAcross() const { return columns / warpColumns; }
  int64_t groupSize() const { return warpsDown() * warpsAcross() * slices * warpSize; }
  /// The packs of local memory for one step.
  int64_t stage() const { return rows * depth; }
  /// The packs of local memory for the right operand.
  int64_t rightPacks(int64_t layerDepth) const;
  /// Between the rows that a prologue computes. One more vector moves neighbours to other banks.
  int64_t prologueStride(int64_t layerDepth) const;
  int64_t localPacks(const MmaLayer &layer) const;
  /// An estimate, for one work-item.
  int64_t registers(const MmaLayer &layer) const;

  bool operator==(const MmaTile &) const = default;
};

struct MmaSchedule {
  MmaTile tile;
  /// As in `GemmSchedule`.
  int64_t splits = 1;
  double microseconds = 0;

  /// For example "mma/64x128x32-64x32-s1-ring3".
  std::string name() const;
};

/// The tiles that selection and tuning choose from.
llvm::ArrayRef<MmaTile> mmaTileMenu();

/// Why the schedule should not be used, or the empty string. Defined for any layer and profile.
llvm::StringRef obstacleTo(const MmaSchedule &schedule, const MmaLayer &layer,
                           const DeviceProfile &profile);

/// Every schedule that applies, the fastest first. There may be none.
std::vector<MmaSchedule> rankMmaSchedules(const MmaLayer &layer, const DeviceProfile &profile);

} // namespace castnn::opencl
