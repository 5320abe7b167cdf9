// One step of a product's depth, which is all that the contraction generator knows of its types.
#pragma once

#include "compiler/generate/cpu/Loops.h"

namespace castnn::cpu {

/// This class is the step for `f32`. Others may take a *group* of the depth at once, sum in another
/// type, or widen what they load. Depths, in schedules and loops, count steps.
class ProductStep {
public:
  ProductStep() = default;
  ProductStep(const ProductStep &) = default;
  ProductStep &operator=(const ProductStep &) = default;
  virtual ~ProductStep() = default;

  static const ProductStep &ofFloats() {
    static const ProductStep step;
    return step;
  }

  /// How many neighbouring elements of a row one step takes.
  virtual int64_t group() const { return 1; }
  /// How many elements of the packed operand each column has in one step.
  virtual int64_t packedGroup() const { return 1; }
  virtual mlir::Type sumType(Builder &b) const { return b.f32(); }

  /// The weights of a vector of columns.
  virtual Val loadWeights(const Pointer &from, int64_t lanes) const {
    return from.loadVector(Lanes::full(lanes));
  }
  /// One step of a row, in every lane.
  virtual Val loadFactor(const Pointer &from, int64_t lanes) const {
    return broadcast(from.load(), lanes);
  }
  /// A step of a row for each lane, for a target that can multiply by one lane.
  virtual Val loadFactors(const Pointer &from, int64_t lanes) const {
    return from.loadVector(Lanes::full(lanes));
  }

  /// With `lane`, `factor` came from `loadFactors`.
  virtual Val multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights, Val sum) const {
    if (!lane)
      return addProduct(factor, weights, sum);
    return sum.builder().create<kernel::LaneFmaOp>(sum.type(), factor.get(), *lane, weights.get(),
                                                   sum.get());
  }
};

} // namespace castnn::cpu
