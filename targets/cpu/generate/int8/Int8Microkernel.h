// The int8 microkernel, on `vpdpbusd`, `sdot`, `vpmaddubsw` or `vpmaddwd`, and the staging of its
// input in the form that the instruction takes.
#pragma once

#include "targets/cpu/generate/conv/PaddedSlab.h"
#include "targets/cpu/generate/gemm/BroadcastMicrokernel.h"

namespace castnn::cpu {

/// How far a zero point lies above the minimum of its type, int8 or uint8.
int64_t unsignedZeroPoint(mlir::IntegerAttr zeroPoint);

/// The left operand is *staged*: copied as int16, or as whichever of int8 and uint8 the instruction
/// takes, which may shift each element by 128. Its zero point stays in, and the accumulators start
/// from minus that times the sum of their weights.
class Int8Microkernel : public BroadcastMicrokernel {
public:
  /// With a saturating instruction, the caller keeps each two neighbouring products within int16.
  Int8Microkernel(const GemmInstruction &instruction, int64_t lanes, mlir::IntegerAttr zeroPoint);

  int64_t packedGroup() const override { return group(); }
  Val loadWeights(const Pointer &from) const override { return loadGroups(from); }
  Val loadFactor(const Pointer &from) const override { return loadGroups(from, /*splat=*/true); }
  Val loadFactors(const Pointer &from) const override { return loadGroups(from); }
  bool takesUnsigned() const override { return isUnsigned; }
  Val multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights,
                  Val accumulator) const override;

  /// Whether staging would leave each element as it is.
  bool readsInputAsStored() const { return group() == 4 && shift == 0 && !hasSmallPairs(); }
  bool hasSmallPairs() const { return instruction.saturates(); }
  /// The zero point, once staged.
  int64_t stagedZero() const { return zeroPoint + shift; }

  /// Scratch memory for `count` staged elements, and for what the functions below and the last step
  /// of a row may touch beyond them.
  Pointer stagingArea(KernelBuilder &k, int64_t count) const;
  /// Stages `count` elements that lie `stride` apart.
  void stage(KernelBuilder &k, const Pointer &to, const Pointer &from, const Index &count,
             int64_t stride = 1) const;
  /// Stages the slab of spatial `sizes` and `channels` whose first corner is at the input's
  /// `origin`, with zero points where it lies outside.
  void stageSlab(KernelBuilder &k, const Pointer &slab, mlir::Value input,
                 llvm::ArrayRef<int64_t> sizes, int64_t channels,
                 const SlabPlacement &placement) const;

  /// A group in each lane. 8-bit elements are widened if the groups hold int16.
  Val loadGroups(const Pointer &from, bool splat = false, bool extendsByZeros = false) const;

private:
  mlir::VectorType groupsType(Builder &b) const;
  /// Stages `count` zero points, and up to a vector more.
  void pad(KernelBuilder &k, const Pointer &to, const Index &count) const;

  bool isUnsigned;
  int64_t zeroPoint;
  int64_t shift = 0;
};

} // namespace castnn::cpu
