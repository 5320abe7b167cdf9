// The maps here follow Resampling.cpp step by step, since the rounding of a position decides ties.
#include "compiler/import/operators/ResizeTables.h"

#include <cmath>

namespace castnn::onnx {
namespace {

/// Whether the nearest elements at each size are the first of `plan`'s. The scale is constant.
Expected<bool> picksAlikeAtAllSizes(const ResizeMethod &method, const RangedAxis &axis,
                                    const Resampling &plan) {
  constexpr int64_t mostPicks = 1 << 23;
  if (axis.input.bound * axis.output.bound > mostPicks)
    return false;
  bool keepsRatio =
      isSame(axis.output.expr() * axis.input.bound, axis.input.expr() * axis.output.bound);
  ResizedAxis smaller = axis.atBounds();
  for (int64_t least = std::max<int64_t>(axis.input.expr().min(), 1); --smaller.input >= least;) {
    int64_t product = smaller.input * axis.output.bound;
    smaller.output =
        keepsRatio ? product / axis.input.bound : scaled(smaller.input, axis.scale).max();
    if (smaller.output == 0 || (keepsRatio && product % axis.input.bound != 0))
      continue;
    Resampling own = TRY(planResampling(method, smaller));
    for (auto [source, common] : llvm::zip(own.sources, plan.sources))
      if (source != std::min(common, smaller.input - 1))
        return false;
  }
  return true;
}

bool positionsIgnoreSizes(StringRef coordinates, const RangedAxis &axis) {
  if (coordinates == "pytorch_half_pixel")
    return isEqual(axis.output.expr(), 1).max() == 0;
  return coordinates == "asymmetric" || coordinates == "half_pixel" ||
         coordinates == "tf_half_pixel_for_nn";
}

/// The output at the first coordinate of a region.
class Sample {
public:
  Sample(ElementBuilder &b, const ResizeMethod &method, const RangedAxis &axis)
      : b(b), method(method), axis(axis), from(convert(axis.input.read(b), b.f32())),
        to(convert(axis.output.read(b), b.f32())),
        scale(axis.varyingScale ? axis.varyingScale.read(b, {}) : from.like(axis.scale)),
        position(sourcePosition()) {
    if (method.coordinates != "tf_crop_and_resize")
      return;
    Val isNatural = position >= 0;
    inside = isNatural & (position <= from - 1);
    position = select(inside, position, position.like(0));
  }

  Val isInside() const { return inside; }

  Val nearest() const {
    Val low = floor(position);
    Val part = position - low;
    Val goesUp = method.rounding == "round_prefer_floor"  ? part > 0.5
                 : method.rounding == "round_prefer_ceil" ? part >= 0.5
                                                          : part > 0;
    if (method.rounding == "floor")
      return castElement(low, DType::Int32);
    if (method.rounding.empty())
      goesUp = goesUp & (scale < 1);
    return castElement(select(goesUp, low + 1, low), DType::Int32);
  }

  /// For the tap at the second coordinate. It is not yet divided by the sum of all.
  Val weight(const SizeExpr &taps, mlir::Type type) const {
    Val source = tapSource(taps);
    Val distance = convert(source, type);
    distance = abs(distance - convert(position, type));
    if (method.antialiases)
      distance = distance * convert(min(scale, 1), type);
    Val value = filterAt(distance);
    if (!method.excludesOutside)
      return value;
    Val isNatural = source >= 0;
    Val counts = isNatural & (source < from);
    return select(counts, value, value.like(0));
  }

  /// A tap without weight must not bring in a NaN from an element that the output does not read.
  Val source(const SizeExpr &taps, mlir::Type type) const {
    Val isUnused = weight(taps, type) == 0;
    Val own = tapSource(taps);
    return castElement(select(isUnused, floor(position + 0.5), own), DType::Int32);
  }

private:
  Val sourcePosition() const {
    Val x = convert(b.value(b.index(0)), b.f32());
    Val transformed = transform(x);
    if (!axis.varyingScale || axis.varyingBegin || axis.begin != 0 || axis.end != 1)
      return transformed;
    // An axis that keeps its size is left alone in every mode.
    return select(scale == 1, x, transformed);
  }

  Val transform(Val x) const {
    StringRef mode = method.coordinates;
    if (mode == "asymmetric")
      return x / scale;
    if (mode == "tf_half_pixel_for_nn")
      return (x + 0.5) / scale;
    Val last = from - 1;
    Val gaps = max(to - 1, 1);
    Val isSingle = to == 1;
    if (mode == "align_corners")
      return x * last / gaps;
    if (mode == "tf_crop_and_resize") {
      Val begin = axis.varyingBegin ? axis.varyingBegin.read(b, {}) : x.like(axis.begin);
      Val end = axis.varyingBegin ? axis.varyingEnd.read(b, {}) : x.like(axis.end);
      Val distance = x * (end - begin) * last / gaps;
      Val spread = last * begin + distance;
      return select(isSingle, last * (0.5F * (begin + end)), spread);
    }
    Val center = (x + 0.5) / scale;
    if (mode == "half_pixel_symmetric") {
      Val shortfall = 1 - to / (scale * from);
      center = from / 2 * shortfall + center;
    }
    Val shifted = center - 0.5;
    return mode == "pytorch_half_pixel" ? select(isSingle, x.like(0), shifted) : shifted;
  }

  Val tapSource(const SizeExpr &taps) const {
    Val offset = convert(b.value(b.index(1) + 1 - b.size(taps / 2)), b.f32());
    return floor(position) + offset;
  }

  Val filterAt(Val x) const {
    if (method.mode != "cubic")
      return max(1 - x, 0);
    double a = method.cubicCoefficient;
    Val near = (x * (a + 2) - (a + 3)) * x * x + 1;
    Val far = (((x - 5) * x + 8) * x - 4) * a;
    far = select(x < 2, far, x.like(0));
    return select(x <= 1, near, far);
  }

  ElementBuilder &b;
  const ResizeMethod &method;
  const RangedAxis &axis;
  Val from;
  Val to;
  Val scale;
  Val position;
  Val inside;
};

SizeExpr tapCount(const ResizeMethod &method, const RangedAxis &axis) {
  int64_t radius = method.mode == "cubic" ? 2 : 1;
  if (!method.antialiases)
    return 2 * radius;
  if (axis.varyingScale)
    return max(axis.shrinkage, 1) * (2 * radius);
  double stretch = std::clamp(1.0 / axis.scale, 1.0, double{INT32_MAX});
  return 2 * static_cast<int64_t>(std::ceil(static_cast<double>(radius) * stretch));
}

} // namespace

Expected<std::optional<Resampling>> commonPlan(const ResizeMethod &method, const RangedAxis &axis) {
  bool isStatic = !axis.input.extent && !axis.output.extent;
  bool isNearest = method.mode == "nearest";
  bool ignoresSizes =
      positionsIgnoreSizes(method.coordinates, axis) && (isNearest || !method.excludesOutside);
  bool mayAgree = ignoresSizes || (isNearest && method.coordinates != "tf_crop_and_resize");
  if (axis.varyingScale || (!isStatic && !mayAgree))
    return std::nullopt;
  Resampling plan = TRY(planResampling(method, axis.atBounds()));
  if (isStatic || ignoresSizes || TRY(picksAlikeAtAllSizes(method, axis, plan)))
    return plan;
  return std::nullopt;
}

ResizeTables constantTables(TensorBuilder &builder, const Resampling &plan, DType dtype) {
  int64_t outputs = std::ssize(plan.sources) / plan.taps;
  ResizeTables tables{plan.taps};
  if (plan.taps == 1) {
    tables.sources = builder.integerConstant(DType::Int32, outputs, plan.sources);
  } else {
    // They are stored tap by tap, so that a vector of outputs finds its entries side by side.
    Shape sources;
    std::vector<double> weights;
    for (int64_t tap = 0; tap < plan.taps; ++tap) {
      for (int64_t output = 0; output < outputs; ++output) {
        sources.push_back(plan.sources[output * plan.taps + tap]);
        weights.push_back(plan.weights[output * plan.taps + tap]);
      }
    }
    Shape shape = {plan.taps, outputs};
    tables.sources = builder.moveAxis(builder.integerConstant(DType::Int32, shape, sources), 0, 1);
    tables.weights = builder.moveAxis(builder.floatConstant(dtype, shape, weights), 0, 1);
  }
  tables.areConstant = true;
  tables.mayHaveZeroWeight = llvm::is_contained(plan.weights, 0.0);
  tables.blendsExactly = plan.taps == 2 && llvm::all_of(plan.weights, [](double weight) {
                           return weight != 0 && weight * 256 == std::floor(weight * 256);
                         });
  return tables;
}

Expected<ResizeTables> runTimeTables(TensorBuilder &builder, const ResizeMethod &method,
                                     const RangedAxis &axis, DType dtype) {
  if (method.mode == "nearest")
    return ResizeTables{1, builder.map(DType::Int32, Sizes{axis.output}, [&](ElementBuilder &b) {
                          return Sample(b, method, axis).nearest();
                        })};
  ResizeTables tables{builder.sizeOf(tapCount(method, axis))};
  SizeExpr taps = tables.taps.expr();
  Sizes sizes = {axis.output, tables.taps};
  TRY(checkShape(sizes.bounds()));
  mlir::Type type = builder.typeOf(dtype);
  auto weight = [&](ElementBuilder &b) { return Sample(b, method, axis).weight(taps, type); };
  // The plain filters add up to 1 by themselves.
  Tensor totals;
  if (method.antialiases || method.excludesOutside)
    totals = builder.reduce(dtype, {axis.output}, graph::Combiner::Sum, {tables.taps}, weight);
  tables.weights = builder.map(dtype, sizes, [&](ElementBuilder &b) {
    Val own = weight(b);
    if (!totals)
      return own;
    Val total = totals.read(b, b.index(0));
    return own / select(total == 0, total.like(1), total);
  });
  tables.sources = builder.map(DType::Int32, sizes, [&](ElementBuilder &b) {
    return Sample(b, method, axis).source(taps, type);
  });
  tables.mayHaveZeroWeight = true;
  return tables;
}

Tensor runTimeOutside(TensorBuilder &builder, const ResizeMethod &method, const RangedAxis &axis) {
  return builder.map(DType::Int32, Sizes{axis.output}, [&](ElementBuilder &b) {
    return castElement(~Sample(b, method, axis).isInside(), DType::Int32);
  });
}

} // namespace castnn::onnx
