// Resize and Upsample: one axis at a time, from tables made at compile time.
#include "compiler/import/Operator.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/Resampling.h"

#include <cmath>

namespace castnn::onnx {
namespace {

using Axes = llvm::SmallVector<ResizedAxis>;

/// Repeating each element, or taking every so many, needs no table and no kernel.
Tensor pickSources(Node &node, const Tensor &x, int64_t axis, const Sizes &sizes,
                   ArrayRef<int64_t> sources) {
  int64_t repeats = llvm::count(sources, sources[0]);
  int64_t step = repeats < std::ssize(sources) ? sources[repeats] - sources[0] : 0;
  auto regular = [&](auto output) { return output / repeats * step + sources[0]; };
  if (llvm::all_of(llvm::seq(std::ssize(sources)),
                   [&](int64_t output) { return sources[output] == regular(output); }))
    return node.view(x, sizes,
                     [&](ArrayRef<Index> at) { return replaced(at, axis, regular(at[axis])); });
  Tensor table = node.integerConstant(DType::Int32, std::ssize(sources), sources);
  return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Index source = toIndex(b, table.read(b, b.index(axis)), x.dim(axis));
    return x.read(b, replaced(b.indices(), axis, source));
  });
}

/// Whether two taps weigh whole numbers of 16 bits without rounding, as when a size is doubled.
bool blendsExactly(const Resampling &plan) {
  return plan.taps == 2 && llvm::all_of(plan.weights, [](double weight) {
           return weight != 0 && weight * 256 == std::floor(weight * 256);
         });
}

/// The weighted sums along one axis. Rounded products do not add up to their element, so each form
/// sees to it that equal elements, as in a mask, give their own value.
class Blend {
public:
  Blend(Node &node, const Tensor &x, int64_t axis, const Sizes &sizes, const Resampling &plan)
      : node(node), x(x), axis(axis), sizes(sizes), taps(plan.taps),
        sources(node.integerConstant(DType::Int32, {sizes[axis].bound, taps}, plan.sources)),
        weights(node.floatConstant(x.dtype, sources.shape(), plan.weights)),
        // Of two taps, one without weight repeats the other's element, and the two are equal.
        skipsZeros(taps > 2 && llvm::is_contained(plan.weights, 0.0)),
        isExact(blendsExactly(plan)) {}

  Tensor build() const {
    constexpr int64_t maxUnrolledTaps = 4;
    return taps > maxUnrolledTaps ? reduced() : unrolled();
  }

private:
  Val element(ElementBuilder &b, const Index &tap) const {
    ArrayRef<Index> at = ArrayRef(b.indices()).take_front(x.rank());
    Index source = toIndex(b, sources.read(b, {at[axis], tap}), x.dim(axis));
    return x.read(b, replaced(at, axis, source));
  }

  Val weighted(ElementBuilder &b, const Index &tap, Val value) const {
    Val weight = weights.read(b, {b.index(axis), tap});
    Val term = value * weight;
    return skipsZeros ? select(weight == 0, weight, term) : term;
  }

  Tensor unrolled() const {
    return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
      Val first = element(b, 0);
      Val sum = weighted(b, 0, first);
      Val isFlat = b.boolean(true);
      for (int64_t tap = 1; tap < taps; ++tap) {
        Val next = element(b, tap);
        sum = sum + weighted(b, tap, next);
        isFlat = isFlat & (next == first);
      }
      return isExact ? sum : select(isFlat, first, sum);
    });
  }

  /// Sums the differences from a tap in the middle, unless those could overflow.
  Tensor reduced() const {
    auto base = [&](ElementBuilder &b) {
      constexpr double largest = 1e30;
      Val middle = element(b, taps / 2);
      Val zero = middle.like(0);
      return select(abs(middle) < largest, middle, zero);
    };
    auto term = [&](ElementBuilder &b) {
      Val own = element(b, b.indices().back());
      return weighted(b, b.indices().back(), own - base(b));
    };
    return node.reduce(x.dtype, sizes, graph::Combiner::Sum, {taps}, term,
                       [&](ElementBuilder &b, Val sum) { return sum + base(b); });
  }

  Node &node;
  Tensor x;
  int64_t axis;
  Sizes sizes;
  int64_t taps;
  Tensor sources;
  Tensor weights;
  bool skipsZeros;
  bool isExact;
};

Tensor extrapolate(Node &node, const Tensor &y, int64_t axis, ArrayRef<int64_t> outside) {
  Tensor table = node.integerConstant(DType::Int32, std::ssize(outside), outside);
  return node.map(y.dtype, y.sizes(), [&](ElementBuilder &b) {
    Val element = y.read(b);
    Val other = castElement(b.floating(node.real("extrapolation_value", 0), b.f32()), y.dtype);
    return select(table.read(b, b.index(axis)) != 0, other, element);
  });
}

Expected<Results> resample(Node &node, const ResizeMethod &method, const Axes &axes) {
  Tensor x = node.input(0);
  DType dtype = x.dtype;
  Shape shape(llvm::map_range(axes, [](const ResizedAxis &axis) { return axis.output; }));
  TRY(checkShape(shape));
  if (product(shape) == 0)
    return node.fill(dtype, shape, 0);
  if (x.elementCount() == 0)
    return makeError("the input {0} has no elements to resize", x.str());
  if (method.mode != "nearest" && !isFloat(dtype))
    x = node.cast(x, bitsOf(dtype) > 16 ? DType::Double : DType::Float);

  // Axes that shrink go first, which keeps the tensors between small.
  Shape order = axesBetween(0, x.rank());
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(axes[a].scale, a) < std::pair(axes[b].scale, b);
  });
  for (int64_t axis : order) {
    const ResizedAxis &resized = axes[axis];
    if (resized.output == resized.input && resized.scale == 1 && resized.begin == 0 &&
        resized.end == 1)
      continue;
    Resampling plan = TRY(planResampling(method, resized));
    Sizes sizes = x.sizes();
    if (sizes[axis].extent && (plan.taps != 1 || resized.scale != std::floor(resized.scale)))
      return makeError("only whole scales of the nearest mode take sizes that vary");
    sizes[axis] = node.sizeOf(sizes[axis].extent ? scaled(sizes[axis].expr(), resized.scale)
                                                 : resized.output);
    x = plan.taps == 1 ? pickSources(node, x, axis, sizes, plan.sources)
                       : Blend(node, x, axis, sizes, plan).build();
    if (llvm::is_contained(plan.outside, 1))
      x = extrapolate(node, x, axis, plan.outside);
  }
  if (x.dtype == dtype)
    return x;
  return node.map(dtype, x, [&](Val element) { return saturate(roundEven(element), dtype); });
}

Axes unchangedAxes(const Tensor &x) {
  return Axes(llvm::map_range(x.shape(), [](int64_t size) { return ResizedAxis{size, size}; }));
}

/// `bias` is 0 to round the new size down, and a half to round it to the nearest.
Error applyScale(ResizedAxis &axis, double scale, float bias = 0) {
  if (!std::isfinite(scale) || scale <= 0)
    return makeError("the scale {0} is not a positive number", scale);
  axis.scale = static_cast<float>(scale);
  double size = axis.scale * static_cast<float>(axis.input) + bias;
  if (axis.scale != 1)
    axis.output = static_cast<int64_t>(std::min(size, maxElements + 1.0));
  return Error::success();
}

Error applyScales(Axes &axes, ArrayRef<int64_t> chosen, ArrayRef<double> scales) {
  if (scales.size() != chosen.size())
    return makeError("it has {0} scales for {1} axes", scales.size(), chosen.size());
  for (auto [axis, scale] : llvm::zip_equal(chosen, scales))
    TRY(applyScale(axes[axis], scale));
  return Error::success();
}

Error applySizes(Axes &axes, ArrayRef<int64_t> chosen, ArrayRef<int64_t> sizes, StringRef policy) {
  if (sizes.size() != chosen.size())
    return makeError("it has {0} sizes for {1} axes", sizes.size(), chosen.size());
  llvm::SmallVector<float> scales;
  for (auto [number, size] : llvm::zip_equal(chosen, sizes)) {
    ResizedAxis &axis = axes[number];
    axis.output = size;
    axis.scale = axis.input == 0 ? 1 : static_cast<float>(size) / static_cast<float>(axis.input);
    scales.push_back(axis.scale);
  }
  if (policy == "stretch")
    return Error::success();
  float common = policy == "not_larger" ? *llvm::min_element(scales) : *llvm::max_element(scales);
  for (int64_t number : chosen) {
    axes[number].output = axes[number].input;
    TRY(applyScale(axes[number], common, 0.5F));
  }
  return Error::success();
}

/// Also Resize before opset 11.
Expected<Results> upsample(Node &node) {
  Tensor x = node.input(0);
  ResizeMethod method{TRY(node.choice("mode", {"nearest", "linear", "bilinear"}))};
  llvm::SmallVector<double> scales = TRY(node.knownReals(1));
  llvm::append_range(scales, node.reals("scales"));
  if (node.has("height_scale"))
    scales = {1, 1, node.real("height_scale", 1), node.real("width_scale", 1)};
  Axes axes = unchangedAxes(x);
  TRY(applyScales(axes, axesBetween(0, x.rank()), scales));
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
    TRY(applyScales(axes, chosen, TRY(node.knownReals(2))));
  else
    TRY(applySizes(axes, chosen, TRY(node.knownIntegers(3)), policy));

  if (method.coordinates == "tf_crop_and_resize" && isGiven(1)) {
    TRY(expectShape(node.input(1), "the region", 2 * std::ssize(chosen)));
    llvm::SmallVector<double> region = TRY(node.knownReals(1));
    for (auto [place, axis] : llvm::enumerate(chosen)) {
      axes[axis].begin = static_cast<float>(region[place]);
      axes[axis].end = static_cast<float>(region[place + chosen.size()]);
    }
  }
  return resample(node, method, axes);
}

constexpr Operator operators[] = {
    {"Resize", 10, "Tf", "mode", upsample},
    {"Resize", 11, "T|ffi",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     resize, Bounded::Symbolic, "Constant `roi`, `scales` and `sizes`"},
    {"Upsample", 1, "T|f", "height_scale mode scales width_scale", upsample, Bounded::No,
     "Constant `scales`"},
};

} // namespace

ArrayRef<Operator> resizeOperators() { return operators; }

} // namespace castnn::onnx
