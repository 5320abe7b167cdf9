// The sizes of a convolution or a pooling window, which is all that selection looks at.
#pragma once

#include "compiler/support/Box.h"

#include <optional>
#include <string>

namespace castnn {

/// One spatial dimension. Output `p` and tap `k` read input `p * stride + k * dilation - pad`.
struct WindowDim {
  int64_t input = 1;
  int64_t output = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  /// Where sizes vary, `input` and `output` are bounds. A run computes `liveOutput` outputs, and
  /// takes what lies past `liveInput` for padding.
  std::optional<SizeExpr> liveInput;
  std::optional<SizeExpr> liveOutput;
  /// Whether the window of one of those outputs can pass the end of a run's input.
  bool passesLiveInput = false;

  SizeExpr inputSize() const { return liveInput.value_or(input); }
  SizeExpr outputSize() const { return liveOutput.value_or(output); }
  bool varies() const { return liveInput || liveOutput; }

  /// How many inputs lie between the first and the last that `outputs` neighbours read.
  int64_t span(int64_t outputs) const {
    return (outputs - 1) * stride + (window - 1) * dilation + 1;
  }
  bool readsPadding() const { return pad > 0 || passesLiveInput || span(output) - pad > input; }
};

struct ConvShape {
  int64_t batch = 1;
  int64_t groups = 1;
  /// In each group.
  int64_t inputChannels = 1;
  int64_t outputChannels = 1;
  llvm::SmallVector<WindowDim, 3> dims;
  bool isFloat32 = true;
  bool hasConstantFilter = true;
  /// The filter is compressed, and each run widens it.
  bool hasCompressedFilter = false;
  /// Both operands hold bf16, of which a dot product takes two channels at a time.
  bool hasBf16Operands = false;
  /// The rounding of its sums can decide a comparison or its like.
  bool mustBeExact = false;
  std::optional<SizeExpr> liveBatch;

  /// The output's positions that a run computes: the images, and then the spatial dimensions.
  Box positions() const;
  bool varies() const;
  /// With the static sizes for which cost models choose.
  ConvShape typical() const;

  Shape outputSizes() const;
  Shape windowSizes() const;
  /// Of the output, in all images: its positions, less the last dimension.
  int64_t lines() const {
    return batch * product(llvm::ArrayRef<int64_t>(outputSizes()).drop_back());
  }
  int64_t resultChannels() const { return groups * outputChannels; }
  int64_t channelsPerStep() const { return hasBf16Operands ? 2 : 1; }
  int64_t taps() const { return product(windowSizes()); }
  bool readsPadding() const;
  /// Whether each output takes one position of the input, so that the positions are plain rows.
  bool isPointwise() const { return taps() == 1 && !readsPadding(); }
};

/// Empty if Winograd's algorithm, where it applies, would be accurate enough on any target.
std::string_view whyWinogradIsInexact(const ConvShape &shape);

/// Why no schedule can take `shape`, which may hold any numbers at all. If there is no reason, then
/// its sizes are positive and no product of them that a schedule forms overflows.
std::optional<std::string> whyNoSchedule(const ConvShape &shape);
/// The same for the kernels of floats, which also need `isFloat32`.
std::optional<std::string> whyPlainOnly(const ConvShape &shape);

} // namespace castnn
