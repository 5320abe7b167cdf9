// Counter-based random numbers. Each follows from a key and its position alone, by integer
// arithmetic and by float additions and multiplications, so all targets give the same bits.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011), under a new key in each run
/// and in each trip of a loop.
class RandomBits {
public:
  /// `salt` goes into the key.
  RandomBits(TensorBuilder &builder, uint32_t salt) : key(builder.drawKey()), salt(salt) {}

  /// 32 bits for the element of a tensor of `sizes` at the first coordinates. They follow from its
  /// position in a run's own sizes, and from `stream`.
  Val at(ElementBuilder &b, const Sizes &sizes, const Index &stream = 0) const;

private:
  SizeExprs key;
  uint32_t salt;
};

/// A multiple of 2^-24 from 0 up to 1, which is left out.
Val uniformOf(Val bits);

/// A distribution's quantile function, as cubics on segments that shorten toward both tails.
class Quantiles {
public:
  static Quantiles normal(TensorBuilder &builder);
  static Quantiles gumbel(TensorBuilder &builder);

  Val sample(ElementBuilder &b, Val bits) const;

private:
  /// `quantile` gives the value below which, or above which, so small a share lies.
  Quantiles(TensorBuilder &builder, function_ref<double(double share, bool isAbove)> quantile);

  /// By tail, segment and power.
  Tensor coefficients;
};

} // namespace castnn::onnx
