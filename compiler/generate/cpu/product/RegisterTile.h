// The innermost loops of a matrix product: a tile of sums that stays in registers.
#pragma once

#include "compiler/generate/cpu/product/Contraction.h"

namespace castnn::cpu {

/// Widths and distances in the panels count columns times steps, which for floats are elements.
struct RegisterTile {
  Pointer advanced(const Pointer &packed, const Index &distance) const {
    return packed + distance * step->packedGroup();
  }

  /// Where each row of the left operand starts.
  llvm::SmallVector<Pointer> rows;
  llvm::ArrayRef<DepthLoop> depth;

  /// The first panel's first row; the tile is `vectors` wide, and may go on in the next panels.
  Pointer panel;
  int64_t vectors = 0;
  int64_t panelWidth = 0;
  int64_t panelDistance = 0;

  /// If set, takes the place of `panel`: the tile widens all its rows, from `firstColumn` on.
  const NarrowPanels *narrow = nullptr;
  Index firstColumn;

  /// If set, each step of depth prefetches `prefetchStep` more from here.
  Pointer prefetch;
  int64_t prefetchStep = 0;
  /// Whether to prefetch the panels themselves, a little ahead of their use.
  bool streams = false;

  const ProductStep *step = &ProductStep::ofFloats();
};

/// Adds the tile's products to `sums`, which are in row-major order.
Vals accumulate(KernelBuilder &k, const InstructionSet &isa, const RegisterTile &tile,
                const Vals &sums);

} // namespace castnn::cpu
