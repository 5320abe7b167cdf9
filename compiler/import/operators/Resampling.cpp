// The coordinate transformations and the filters of Resize.
#include "compiler/import/operators/Resampling.h"

#include "compiler/import/onnx/Limits.h"

#include <cmath>

namespace castnn::onnx {

static float sourcePosition(llvm::StringRef mode, const ResizedAxis &axis, int64_t output) {
  auto x = static_cast<float>(output);
  auto from = static_cast<float>(axis.input);
  auto to = static_cast<float>(axis.output);
  if (mode == "asymmetric")
    return x / axis.scale;
  if (mode == "tf_half_pixel_for_nn")
    return (x + 0.5F) / axis.scale;
  if (mode == "tf_crop_and_resize" && axis.output == 1)
    return 0.5F * (axis.begin + axis.end) * (from - 1);
  if (mode == "tf_crop_and_resize")
    return axis.begin * (from - 1) + x * (axis.end - axis.begin) * (from - 1) / (to - 1);
  if (axis.output == 1 && (mode == "align_corners" || mode == "pytorch_half_pixel"))
    return 0;
  if (mode == "align_corners")
    return x * (from - 1) / (to - 1);
  float offset = mode == "half_pixel_symmetric" ? from / 2 * (1 - to / (axis.scale * from)) : 0;
  return offset + (x + 0.5F) / axis.scale - 0.5F;
}

static double nearestTo(double position, llvm::StringRef rounding, float scale) {
  if (rounding == "round_prefer_floor")
    return std::ceil(position - 0.5);
  if (rounding == "round_prefer_ceil")
    return std::floor(position + 0.5);
  bool goesUp = rounding.empty() ? scale < 1 : rounding == "ceil";
  return goesUp ? std::ceil(position) : std::floor(position);
}

/// A triangle, or Keys's cubic.
static double filterAt(const ResizeMethod &method, double distance) {
  double x = std::abs(distance);
  double a = method.cubicCoefficient;
  if (method.mode != "cubic")
    return std::max(1 - x, 0.0);
  if (x <= 1)
    return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

/// Appends the taps around `position`, of a filter that is `stretch` times as wide as usual.
static void appendTaps(Resampling &plan, const ResizeMethod &method, int64_t size, double position,
                       double stretch) {
  int64_t first = static_cast<int64_t>(std::floor(position)) + 1 - plan.taps / 2;
  double total = 0;
  for (int64_t source = first; source < first + plan.taps; ++source) {
    plan.sources.push_back(std::clamp<int64_t>(source, 0, size - 1));
    bool counts = !method.excludesOutside || plan.sources.back() == source;
    double distance = (static_cast<double>(source) - position) / stretch;
    total += plan.weights.emplace_back(counts ? filterAt(method, distance) : 0);
  }
  for (double &weight : llvm::MutableArrayRef(plan.weights).take_back(plan.taps))
    weight /= total == 0 ? 1 : total;
  // A tap without weight must not bring in a NaN from an element that the output does not read.
  auto nearest =
      static_cast<int64_t>(std::clamp(std::round(position), 0.0, static_cast<double>(size - 1)));
  for (size_t tap = plan.weights.size() - plan.taps; tap < plan.weights.size(); ++tap)
    if (plan.weights[tap] == 0)
      plan.sources[tap] = nearest;
}

llvm::Expected<Resampling> planResampling(const ResizeMethod &method, const ResizedAxis &axis) {
  bool isNearest = method.mode == "nearest";
  double stretch = method.antialiases ? std::max(1.0 / axis.scale, 1.0) : 1;
  double taps = isNearest ? 1 : 2 * std::ceil((method.mode == "cubic" ? 2 : 1) * stretch);
  if (taps * static_cast<double>(axis.output) > maxFoldedElements)
    return makeError("resizing an axis of {0} to {1} takes too large a table", axis.input,
                     axis.output);

  Resampling plan{static_cast<int64_t>(taps)};
  plan.sources.reserve(plan.taps * axis.output);
  auto last = static_cast<double>(axis.input - 1);
  for (int64_t output = 0; output < axis.output; ++output) {
    double position = sourcePosition(method.coordinates, axis, output);
    if (method.coordinates == "tf_crop_and_resize") {
      bool isInside = position >= 0 && position <= last;
      plan.outside.push_back(isInside ? 0 : 1);
      position = isInside ? position : 0;
    }
    if (!isNearest) {
      appendTaps(plan, method, axis.input, position, stretch);
      continue;
    }
    double nearest = nearestTo(position, method.rounding, axis.scale);
    plan.sources.push_back(static_cast<int64_t>(std::clamp(nearest, 0.0, last)));
  }
  return plan;
}

} // namespace castnn::onnx
