// A step of a product of bytes, and the form that the target's dot product wants them in.
#pragma once

#include "compiler/generate/cpu/product/ProductStep.h"
#include "compiler/select/InstructionSet.h"

namespace castnn::cpu {

/// How far a zero point lies above the least byte of its signedness.
int64_t aboveLeastByte(mlir::IntegerAttr zeroPoint);

/// The left operand is *staged*: copied as words, or as bytes of the signedness that the
/// instruction takes, which may shift each by 128. Its zero point stays in, and the sums start from
/// minus that times the sum of their weights.
class IntegerStep : public ProductStep {
public:
  /// With `hasSmallPairs`, the caller keeps each two neighbouring products within 16 bits.
  IntegerStep(const InstructionSet &isa, mlir::IntegerAttr zeroPoint, bool hasSmallPairs = false);

  int64_t group() const override { return groupOf(dot); }
  int64_t packedGroup() const override { return group(); }
  mlir::Type sumType(Builder &b) const override { return b.ir().getI32Type(); }
  Val loadWeights(const Pointer &from, int64_t lanes) const override;
  Val loadFactor(const Pointer &from, int64_t lanes) const override;
  Val loadFactors(const Pointer &from, int64_t lanes) const override;
  Val multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights, Val sum) const override;

  /// Whether staging would leave each byte as it is.
  bool readsBytesAsStored() const { return group() == 4 && shift == 0 && !smallPairs; }
  bool hasSmallPairs() const { return smallPairs; }
  /// The zero point, once staged.
  int64_t stagedZero() const { return zeroPoint + shift; }

  /// Scratch memory for `count` staged elements, and for what the functions below and the last step
  /// of a row may touch beyond them.
  Pointer stagingArea(KernelBuilder &k, int64_t count) const;
  /// Stages `count` bytes that lie `stride` apart.
  void stage(KernelBuilder &k, const Pointer &to, const Pointer &from, const Index &count,
             int64_t stride = 1) const;
  /// Stages the box of spatial `sizes` and `channels` whose first corner is at the input's
  /// `origin`, with zero points where it lies outside.
  void stageBox(KernelBuilder &k, const Pointer &box, mlir::Value input,
                llvm::ArrayRef<int64_t> sizes, int64_t channels,
                llvm::ArrayRef<Index> origin) const;

  /// A group in each lane. Bytes are widened if the groups hold words.
  Val loadGroups(const Pointer &from, bool splat = false, bool extendsByZeros = false) const;

private:
  mlir::VectorType groupsType(Builder &b) const;
  /// Stages `count` zero points, and up to a vector more.
  void pad(KernelBuilder &k, const Pointer &to, const Index &count) const;

  IntegerDot dot;
  bool smallPairs;
  int64_t vectorLanes;
  bool isUnsigned;
  int64_t zeroPoint;
  int64_t shift = 0;
};

} // namespace castnn::cpu
