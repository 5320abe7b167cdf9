// Resize and Upsample: works out the new size and the scale of each axis.
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/ResizeAxis.h"

#include <cmath>

namespace castnn::onnx {
namespace {

using Axes = llvm::SmallVector<RangedAxis, 0>;

/// The order of the passes that costs least. A pass costs in proportion to its result, so axes that
/// shrink go first; comparing two neighbouring passes both ways round gives the rest.
Shape orderOfPasses(const Tensor &x, const ResizeMethod &method, const Axes &axes) {
  auto rank = [&](int64_t axis) {
    constexpr double costOfShortRuns = 4;
    double scale = axes[axis].scale;
    double taps = method.mode == "nearest" ? 1 : method.mode == "cubic" ? 4 : 2;
    if (method.antialiases && scale > 0 && scale < 1)
      taps /= scale;
    double cost = 1 + taps * (hasShortRuns(x, axis) ? costOfShortRuns : 1);
    return std::tuple(scale >= 1, scale == 1 ? -HUGE_VAL : cost * scale / (1 - scale), axis);
  };
  Shape order = axesBetween(0, x.rank());
  llvm::sort(order, [&](int64_t a, int64_t b) { return rank(a) < rank(b); });
  return order;
}

Expected<Results> resample(Node &node, const ResizeMethod &method, const Axes &axes) {
  Tensor x = node.input(0);
  DType dtype = x.dtype;
  Sizes sizes(llvm::map_range(axes, std::mem_fn(&RangedAxis::output)));
  TRY(checkShape(sizes.bounds()));
  if (product(sizes.bounds()) == 0)
    return node.fill(dtype, sizes, 0);
  if (x.elementCount() == 0)
    return makeError("the input {0} has no elements to resize", x.str());
  for (int64_t axis : orderOfPasses(x, method, axes)) {
    const RangedAxis &resized = axes[axis];
    if (resized.isUnchanged())
      continue;
    node.requireMargin(resized.input.expr() - min(resized.output.expr(), 1),
                       "the input has no elements to resize");
    // Otherwise the pass converts integers as it reads them.
    if (method.mode != "nearest" && resized.scale > 1 && hasShortRuns(x, axis))
      x = node.cast(x, blendedType(x.dtype));
    x = TRY(resampleAxis(node, method, x, axis, resized));
  }
  if (x.dtype == dtype)
    return x;
  return node.map(dtype, x, [&](Val element) { return saturate(roundEven(element), dtype); });
}

Axes unchangedAxes(const Tensor &x) {
  Axes axes;
  for (const Size &size : x.sizes())
    axes.push_back({size, size});
  return axes;
}

/// `bias` is 0 to round the new size down, and a half to round a static one to the nearest.
Error applyScale(Node &node, RangedAxis &axis, double scale, float bias = 0) {
  if (!std::isfinite(scale) || scale <= 0)
    return makeError("the scale {0} is not a positive number", scale);
  axis.scale = static_cast<float>(scale);
  double size = axis.scale * static_cast<float>(axis.input.bound) + bias;
  if (axis.scale == 1)
    axis.output = axis.input;
  else if (axis.input.extent && size <= maxElements)
    axis.output = node.sizeOf(scaled(axis.input.expr(), axis.scale));
  else
    axis.output = static_cast<int64_t>(std::min(size, maxElements + 1.0));
  return Error::success();
}

/// Each element that is constant. So is one that is computed from sizes that vary, if it is always
/// the same short fraction.
Expected<llvm::SmallVector<std::optional<double>>> constantScales(Node &node,
                                                                  const Tensor &scales) {
  constexpr double denominator = 1024;
  llvm::SmallVector<std::optional<double>> values;
  for (int64_t place = 0; place < scales.dim(0); ++place)
    values.push_back(TRY(node.constantReal(scales, place)));
  if (node.isConstant(scales))
    return values;
  Tensor numerators = node.map(DType::Int64, scales, [&](Val scale) {
    Val product = scale * denominator;
    Val isWhole = product == floor(product);
    return castElement(select(isWhole, product, product.like(0)), DType::Int64);
  });
  for (auto [value, numerator] : llvm::zip(values, node.symbolicValues(numerators)))
    if (!value && numerator && !numerator->varies() && *numerator != 0)
      value = static_cast<double>(numerator->max()) / denominator;
  return values;
}

/// For a float scalar that only a run knows.
Error applyVaryingScale(Node &node, RangedAxis &axis, const Tensor &scale) {
  axis.varyingScale = scale;
  axis.output = TRY(node.computeSize([&](ElementBuilder &b) {
    Val factor = scale.read(b);
    Val size = castElement(factor * sizeAs(b, axis.input.expr(), b.f32()), DType::Int64);
    return b.guard(factor > 0, size, graph::Fault::InvalidValue);
  }));
  axis.shrinkage = ceilDiv(axis.input.expr(), axis.output.expr());
  return Error::success();
}

Error applyScales(Node &node, Axes &axes, ArrayRef<int64_t> chosen, const Tensor &given) {
  if (given.isBounded() || given.elementCount() != std::ssize(chosen))
    return makeError("it has {0} scales for {1} axes", given.elementCount(), chosen.size());
  Tensor scales = node.cast(node.reshape(given, {given.elementCount()}), DType::Float);
  for (auto [place, axis, scale] : llvm::enumerate(chosen, TRY(constantScales(node, scales))))
    TRY(scale ? applyScale(node, axes[axis], *scale)
              : applyVaryingScale(node, axes[axis],
                                  node.pick(scales, 0, static_cast<int64_t>(place))));
  return Error::success();
}

Error applyRegion(Node &node, Axes &axes, ArrayRef<int64_t> chosen) {
  Tensor region = node.cast(
      TRY(node.conform(node.input(1), "the region", {2 * std::ssize(chosen)})), DType::Float);
  for (int64_t place = 0; place < std::ssize(chosen); ++place) {
    RangedAxis &axis = axes[chosen[place]];
    std::optional<double> begin = TRY(node.constantReal(region, place));
    std::optional<double> end = TRY(node.constantReal(region, place + std::ssize(chosen)));
    if (begin && end) {
      axis.begin = static_cast<float>(*begin);
      axis.end = static_cast<float>(*end);
      continue;
    }
    axis.varyingBegin = node.pick(region, 0, place);
    axis.varyingEnd = node.pick(region, 0, place + std::ssize(chosen));
    if (!axis.varyingScale) {
      axis.varyingScale = node.fill(DType::Float, {}, axis.scale);
      axis.shrinkage = ceilDiv(axis.input.expr(), axis.output.expr()) + 1;
    }
  }
  return Error::success();
}

void applySize(Node &node, RangedAxis &axis, const Size &size) {
  auto ratio = [](int64_t to, int64_t from) {
    return from == 0 ? 1 : static_cast<float>(to) / static_cast<float>(from);
  };
  SizeExpr from = axis.input.expr();
  SizeExpr to = size.expr();
  axis.output = size;
  axis.scale = ratio(size.bound, axis.input.bound);
  axis.shrinkage = ceilDiv(from, to);
  if (isSame(to * axis.input.bound, from * size.bound))
    return;
  axis.scale = ratio(to.typical(), from.typical());
  axis.varyingScale = node.map(DType::Float, {}, [&](ElementBuilder &b) {
    Val dividend = sizeAs(b, to, b.f32());
    return dividend / sizeAs(b, max(from, 1), b.f32());
  });
}

/// Gives the `chosen` axes the least or the greatest of their scales, where sizes vary. A rounded
/// quotient decides the new sizes, which no `SizeExpr` can follow, so they become data symbols.
Error shareVaryingScale(Node &node, Axes &axes, ArrayRef<int64_t> chosen, bool takesLeast) {
  Tensor common = node.map(DType::Float, {}, [&](ElementBuilder &b) {
    Val best;
    for (int64_t number : chosen) {
      const RangedAxis &axis = axes[number];
      Val own = axis.varyingScale ? axis.varyingScale.read(b) : b.floating(axis.scale, b.f32());
      best = !best ? own : takesLeast ? min(best, own) : max(best, own);
    }
    return best;
  });
  const Axes asked = axes;
  for (int64_t number : chosen) {
    RangedAxis &axis = axes[number];
    int64_t bound = axis.output.bound;
    for (int64_t other : chosen) {
      SizeExpr size = axis.input.expr() * asked[other].output.expr();
      if (takesLeast)
        axis.shrinkage = max(axis.shrinkage, asked[other].shrinkage);
      else
        bound = std::max(bound, ceilDiv(size, asked[other].input.expr()).max());
    }
    axis.varyingScale = common;
    auto size = [&](ElementBuilder &b) {
      Val scale = common.read(b);
      return castElement(scale * sizeAs(b, axis.input.expr(), b.f32()) + 0.5, DType::Int64);
    };
    axis.output = node.sizeOf(TRY(node.computeInteger(size, {0, std::min(bound, maxElements)})));
  }
  return Error::success();
}

Error applySizes(Node &node, Axes &axes, ArrayRef<int64_t> chosen, const Sizes &sizes,
                 StringRef policy) {
  if (sizes.size() != chosen.size())
    return makeError("it has {0} sizes for {1} axes", sizes.size(), chosen.size());
  for (const Size &size : sizes)
    TRY(checkShape(size.bound));
  llvm::SmallVector<float> scales;
  bool varies = sizes.isBounded();
  for (auto [number, size] : llvm::zip_equal(chosen, sizes)) {
    applySize(node, axes[number], size);
    scales.push_back(axes[number].scale);
    varies |= isSymbolic(axes[number].input);
  }
  if (policy == "stretch")
    return Error::success();
  if (varies)
    return shareVaryingScale(node, axes, chosen, policy == "not_larger");
  float common = policy == "not_larger" ? *llvm::min_element(scales) : *llvm::max_element(scales);
  for (int64_t number : chosen)
    TRY(applyScale(node, axes[number], common, 0.5F));
  return Error::success();
}

/// Also Resize before opset 11.
Expected<Results> upsample(Node &node) {
  Tensor x = node.input(0);
  ResizeMethod method{TRY(node.choice("mode", {"nearest", "linear", "bilinear"}))};
  auto scales = llvm::to_vector_of<double>(node.reals("scales"));
  if (node.has("height_scale"))
    scales = {1, 1, node.real("height_scale", 1), node.real("width_scale", 1)};
  Axes axes = unchangedAxes(x);
  TRY(applyScales(node, axes, axesBetween(0, x.rank()),
                  node.input(1) ? node.input(1)
                                : node.floatConstant(DType::Float, std::ssize(scales), scales)));
  return resample(node, method, axes);
}

/// The form in ONNX Runtime's NCHWc layout, whose scales are whole.
Expected<Results> upsampleBlocks(Node &node) {
  Tensor x = node.input(0);
  ResizeMethod method{TRY(node.choice("mode", {"nearest", "linear"})),
                      TRY(node.choice("coordinate_transformation_mode",
                                      {"asymmetric", "half_pixel", "align_corners"}))};
  auto scales = llvm::to_vector_of<double>(TRY(node.sizes("scales", x.rank(), 1)));
  Axes axes = unchangedAxes(x);
  TRY(applyScales(node, axes, axesBetween(0, x.rank()),
                  node.floatConstant(DType::Float, x.rank(), scales)));
  return resample(node, method, axes);
}

Expected<ResizeMethod> readMethod(Node &node) {
  return ResizeMethod{
      TRY(node.choice("mode", {"nearest", "linear", "cubic"})),
      TRY(node.choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      TRY(node.choice("nearest_mode",
                      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      node.real("cubic_coeff_a", -0.75),
      node.flag("exclude_outside"),
      node.flag("antialias")};
}

Expected<Results> resize(Node &node) {
  Tensor x = node.input(0);
  ResizeMethod method = TRY(readMethod(node));
  Shape chosen = TRY(normalizeAxes(node.integers("axes"), x.rank()));
  if (chosen.empty())
    chosen = axesBetween(0, x.rank());
  // Exporters leave an operand out by giving an empty tensor.
  auto isGiven = [&](size_t index) {
    return node.input(index) && node.input(index).elementCount() > 0;
  };
  if (isGiven(2) == isGiven(3))
    return makeError("it needs either scales or sizes");

  Axes axes = unchangedAxes(x);
  StringRef policy =
      TRY(node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  if (isGiven(2))
    TRY(applyScales(node, axes, chosen, node.input(2)));
  else
    TRY(applySizes(node, axes, chosen, TRY(node.givenSizes(3)), policy));

  if (method.coordinates == "tf_crop_and_resize" && isGiven(1))
    TRY(applyRegion(node, axes, chosen));
  return resample(node, method, axes);
}

constexpr Operator operators[] = {
    {"Resize", 10, "Tf", "mode", upsample},
    {"Resize", 11, "T|ffi",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     resize},
    {"Upsample", 1, "T|f", "height_scale mode scales width_scale", upsample},
    {"com.microsoft.nchwc.Upsample", 1, "F", "coordinate_transformation_mode mode scales",
     upsampleBlocks},
};

} // namespace

ArrayRef<Operator> resizeOperators() { return operators; }

} // namespace castnn::onnx
