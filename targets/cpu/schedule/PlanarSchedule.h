// Schedules a convolution or a pool on planes (NCHW), whose vectors run along the lines.
#pragma once

#include "compiler/shapes/ConvShape.h"
#include "targets/cpu/isa/InstructionSet.h"

namespace castnn {

/// A layer with its lines made as long as they can be.
struct PlanarShape : ConvShape {
  PlanarShape(const ConvShape &layer, bool isPool);

  const WindowDim &along() const { return dims.back(); }
  const WindowDim &down() const { return dims.end()[-2]; }

  bool isPool;
  /// How many of the layer's last dimensions make up a line. The others of those now have size 1.
  size_t joinedDims = 1;
};

/// One dimension of a slab. Taps that are too far apart to share any input get a segment each.
struct SlabAxis {
  SlabAxis() = default;
  /// For so many `outputs`, with segments that start at multiples of `alignment`.
  SlabAxis(const WindowDim &dim, int64_t outputs, int64_t alignment = 1);

  int64_t size() const { return segments * pitch; }

  int64_t segments = 1;
  int64_t length = 1;
  /// From one segment to the next. Where lines share their padding, it is less than their length.
  int64_t pitch = 1;
  int64_t tapDistance = 0;
  int64_t outputDistance = 1;
};

/// A *block* is some lines, columns and output channels of one group. It copies a *slab* of
/// `blockInputs` input channels at a time into scratch, and passes over that in tiles.
struct PlanarSchedule {
  int64_t tileChannels = 1;
  int64_t tileVectors = 1;
  int64_t blockLines = 1;
  /// In vectors: whole tiles, or else the whole line.
  int64_t blockVectors = 1;
  int64_t blockInputs = 1;
  /// Whole tiles, or else all.
  int64_t blockOutputs = 1;
  int64_t tasks = 1;
  /// Whether tiles run on from one line of the slab into the next, so that short lines fill their
  /// vectors. The results then pass through scratch.
  bool crossesLines = false;
  /// Whether tiles prefetch the next slab's input, and the results of the next channels.
  bool prefetches = false;

  /// One for each spatial dimension. A pool's taps across the lines are combined on the way in.
  llvm::SmallVector<SlabAxis, 3> slabAxes(const PlanarShape &shape, int64_t lanes) const;
  bool canCrossLines(const PlanarShape &shape, int64_t lanes) const;
  /// The vectors that tiles cover in each channel of a block.
  int64_t vectorsPerBlock(const PlanarShape &shape, int64_t lanes) const;
  /// The floats of scratch that the slab and the partial sums take.
  double scratchFloats(const PlanarShape &shape, int64_t lanes) const;
  /// The blocks along the images, the groups, each spatial dimension and the output channels.
  Shape blockCounts(const PlanarShape &shape, int64_t lanes) const;
};

/// Defined for any numbers.
std::optional<std::string> whyNotPlanar(const ConvShape &shape, bool isPool,
                                        const InstructionSet &isa);
PlanarSchedule schedulePlanar(const PlanarShape &shape, const InstructionSet &isa);
double planarCycles(const PlanarShape &shape, const InstructionSet &isa);

/// For copying so many floats from planes to NHWC, or back.
double transposeCycles(int64_t elements, const InstructionSet &isa);

} // namespace castnn
