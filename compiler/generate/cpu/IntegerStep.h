// A step of a product of bytes, and the form that the target's dot product wants them in.
#pragma once

#include "compiler/generate/cpu/ProductStep.h"
#include "compiler/select/InstructionSet.h"

namespace castnn::cpu {

/// The left operand is *staged*: copied as words, or as bytes of the signedness that the
/// instruction takes, which may shift each by 128. Its zero point stays in, and the sums start from
/// minus that times the sum of their weights.
class IntegerStep : public ProductStep {
public:
  IntegerStep(const InstructionSet &isa, mlir::IntegerAttr zeroPoint);

  int64_t group() const override { return groupOf(dot); }
  int64_t packedGroup() const override { return group(); }
  mlir::Type sumType(Builder &b) const override { return b.ir().getI32Type(); }
  Val loadWeights(const Pointer &from, int64_t lanes) const override;
  Val loadFactor(const Pointer &from, int64_t lanes) const override;
  Val loadFactors(const Pointer &from, int64_t lanes) const override;
  Val multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights, Val sum) const override;

  /// Whether staging would leave each byte as it is.
  bool readsBytesAsStored() const { return dot != IntegerDot::Words && shift == 0; }
  /// The zero point, once staged.
  int64_t stagedZero() const { return zeroPoint + shift; }

  /// Scratch memory for `count` staged elements, and for what the functions below and the last step
  /// of a row may touch beyond them.
  Pointer stagingArea(KernelBuilder &k, int64_t count) const;
  /// Stages `count` bytes that lie `stride` apart.
  void stage(KernelBuilder &k, const Pointer &to, const Pointer &from, const Index &count,
             int64_t stride = 1) const;
  /// Stages `count` zero points, and up to a vector more.
  void pad(KernelBuilder &k, const Pointer &to, const Index &count) const;

private:
  mlir::VectorType groupsType(Builder &b) const;
  Val loadGroups(const Pointer &from, bool splat, bool extendsByZeros) const;

  IntegerDot dot;
  int64_t vectorLanes;
  bool isUnsigned;
  int64_t zeroPoint;
  int64_t shift = 0;
};

} // namespace castnn::cpu
