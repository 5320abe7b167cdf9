// Tells from trained weights whether they are stored in blocks of 8 or of 16 channels.
#pragma once

#include "compiler/import/onnx/TensorData.h"

#include <optional>

namespace castnn::onnx {

constexpr int64_t narrowBlock = 8;
constexpr int64_t wideBlock = 16;

/// A sign test. Trained output channels differ in magnitude, so of two channels one is usually the
/// larger in both halves of their weights. With the wrong block, that is a toss of a coin.
class BlockVotes {
public:
  /// Takes the floats of a convolution's weights.
  void add(const TensorData &filter);
  /// Nothing unless one size alone is far past chance, as neither is for random weights.
  std::optional<int64_t> winner() const;

private:
  void addChannels(const char *weights, int64_t rows);

  /// The pairs of channels, and for each size how many more of them agree than not.
  int64_t pairs = 0;
  int64_t narrowLead = 0;
  int64_t wideLead = 0;
};

} // namespace castnn::onnx
