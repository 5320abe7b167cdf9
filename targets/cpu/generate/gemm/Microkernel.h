// The seam between the GEMM generator, which makes the loops over tasks, cache blocks and tiles,
// and the instructions that compute one tile. A new matrix unit is a new `Microkernel`.
#pragma once

#include "targets/cpu/generate/gemm/CompressedPanels.h"

namespace castnn::cpu {

/// One of the nested loops that make up the depth of a GEMM.
struct DepthLoop {
  /// In steps.
  int64_t extent;
  /// In the left operand, in elements.
  int64_t stride;
};

/// The operands of one tile. Widths and distances in the panels count columns times steps.
struct MicroTile {
  /// Where each row of the left operand starts.
  llvm::SmallVector<Pointer> rows;
  llvm::ArrayRef<DepthLoop> depth;
  /// If set, there is one such loop, and it stops after so many steps.
  std::optional<Index> liveSteps;

  /// The first panel's first step; the tile is `vectors` wide, and may go on in the next panels.
  Pointer panel;
  int64_t vectors = 0;
  int64_t panelWidth = 0;
  int64_t panelDistance = 0;

  /// If set, takes the place of `panel`: the tile widens all its steps, from `firstColumn` on.
  const CompressedPanels *compressed = nullptr;
  Index firstColumn;

  /// If set, each step prefetches `prefetchStep` more from here.
  Pointer prefetch;
  int64_t prefetchStep = 0;
  /// Whether to prefetch the panels themselves, a little ahead of their use.
  bool streams = false;
};

/// A *step* is as much of the depth as the instruction takes at once, and schedules count in steps.
/// The left operand has the elements of a step side by side. The right one is packed in panels, in
/// which each step has them side by side for each column in turn.
class Microkernel {
public:
  Microkernel(const GemmInstruction &instruction, int64_t lanes)
      : instruction(instruction), lanes(lanes) {}
  Microkernel(const Microkernel &) = default;
  virtual ~Microkernel() = default;

  /// The elements of a row in one step.
  int64_t group() const { return instruction.depth; }
  /// How many elements of a pointer into the panels each column has in one step.
  virtual int64_t packedGroup() const { return 1; }
  Pointer advanced(const Pointer &packed, const Index &distance) const {
    return packed + distance * packedGroup();
  }

  mlir::Type accumulatorType(Builder &b) const {
    return instruction.takesIntegers() ? b.ir().getI32Type() : mlir::Type(b.f32());
  }

  /// Adds the tile's products to `accumulators`. Those come and go as the vectors of each row in
  /// turn, which is what epilogues take. An instruction of several rows, or with tile registers,
  /// packs and unpacks them here.
  virtual Vals accumulate(KernelBuilder &k, const InstructionSet &isa, const MicroTile &tile,
                          const Vals &accumulators) const = 0;

  const GemmInstruction instruction;
  const int64_t lanes;
};

} // namespace castnn::cpu
