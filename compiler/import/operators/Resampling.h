// Works out which inputs each output of Resize reads along one axis, and with what weights.
#pragma once

#include "compiler/support/Arithmetic.h"
#include "compiler/support/Errors.h"

#include <vector>

namespace castnn::onnx {

/// Resize's attributes, with ONNX's names.
struct ResizeMethod {
  llvm::StringRef mode;
  llvm::StringRef coordinates = "asymmetric";
  /// Empty for the rule before opset 11: down when enlarging, and up when shrinking.
  llvm::StringRef rounding;
  double cubicCoefficient = -0.75;
  bool excludesOutside = false;
  bool antialiases = false;
};

/// Positions are in single precision, as in other runtimes, since that decides ties.
struct ResizedAxis {
  int64_t input;
  int64_t output;
  float scale = 1;
  /// The part of the input that `tf_crop_and_resize` takes.
  float begin = 0;
  float end = 1;
};

struct Resampling {
  int64_t taps = 1;
  /// Both are outputs x taps, but a single tap has no weight. Every source is in range, and that of
  /// a tap whose weight is 0 is the element nearest to the output.
  Shape sources;
  std::vector<double> weights;
  /// For `tf_crop_and_resize`: 1 for each output that falls outside the input, and so takes the
  /// extrapolation value.
  Shape outside;
};

/// Neither size of `axis` is 0.
llvm::Expected<Resampling> planResampling(const ResizeMethod &method, const ResizedAxis &axis);

} // namespace castnn::onnx
