// Loads the operands of a GEMM in one kernel, as terms or as packs, with zeros past the depth.
#pragma once

#include "dialects/enums/MmaInput.h"
#include "targets/opencl/generate/Gemm.h"

namespace castnn::opencl {

class GemmOperands {
public:
  /// With `packs`, all depths count those. `computesLeft` leaves the left matrix alone.
  GemmOperands(KernelBuilder &k, const Gemm &gemm, std::optional<MmaInput> packs = std::nullopt,
               bool computesLeft = false);

  const SizeExpr &liveDepth() const { return live; }
  /// How many `left` gives at once.
  Lanes leftLanes() const { return packs || loadsVectors ? wholeVector : Lanes(); }

  /// Both sides are zero past the depth, since zero times infinity is not.
  Val left(const Index &batch, const Index &row, const Index &first);
  Val right(const Index &batch, const Index &term, const Index &column, bool isAhead = false);

  /// Starts to put left packs into local memory. They then need `fromCopy`.
  void copyLeft(const Pointer &to, const Index &batch, const Index &row, const Index &first);
  Val fromCopy(Val leftPacks) const;

private:
  Val zero(int64_t width);
  Val leftTerms(const Index &batch, const Index &row, const Index &first);
  Val rightTerms(const Index &batch, const Index &term, const Index &column);
  Val zeroPastDepth(Val values, const Index &first);
  PackAddress within(PackAddress address, const Index &pack);

  KernelBuilder &k;
  const std::optional<MmaInput> packs;
  const mlir::Type termType;
  const bool loadsVectors, hasUnsignedPacks;
  const SizeExpr terms, live;
  /// One of each two is null.
  PackLocator locateLeft, locateRight;
  LeftLoader loadLeft;
  RightLoader loadRight;
};

} // namespace castnn::opencl
