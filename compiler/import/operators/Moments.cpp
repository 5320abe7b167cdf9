// Each moment is a reduction, whose axes remain with size 1.
#include "compiler/import/operators/Moments.h"

#include <cmath>

namespace castnn::onnx {
namespace {

Tensor mean(TensorBuilder &builder, const Tensor &x, ArrayRef<int64_t> axes) {
  Sizes over(llvm::map_range(axes, [&](int64_t axis) { return x.size(axis); }));
  return builder.reduceAxes(
      x, axes, true, graph::Combiner::Sum, nullptr,
      [&](ElementBuilder &b, Val sum) { return sum / convert(over.count(b), sum.type()); });
}

Tensor deviations(TensorBuilder &builder, const Tensor &x, const Tensor &center) {
  return builder.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val element = x.read(b);
    return element - center.read(b);
  });
}

Tensor squares(TensorBuilder &builder, const Tensor &x) {
  return builder.map(x.dtype, x, [](Val element) { return element * element; });
}

/// The mean as the first element plus an offset, which is exactly 0 for equal elements. `spread`
/// takes each of the two to the result's sizes.
Tensor shiftedMean(TensorBuilder &builder, const Tensor &x, ArrayRef<int64_t> axes,
                   function_ref<Tensor(const Tensor &)> spread) {
  Tensor first = x;
  for (int64_t axis : axes)
    first = builder.slice(first, axis, 0, 1);
  Tensor offset = spread(mean(builder, deviations(builder, x, first), axes));
  first = spread(first);
  return builder.map(x.dtype, first.sizes(), [&](ElementBuilder &b) {
    Val start = first.read(b);
    return start + offset.read(b);
  });
}

} // namespace

Moments momentsOf(TensorBuilder &builder, const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor rough = mean(builder, x, axes);
  Tensor error = mean(builder, deviations(builder, x, rough), axes);
  Tensor center = builder.map(x.dtype, rough.sizes(), [&](ElementBuilder &b) {
    Val estimate = rough.read(b);
    Val correction = error.read(b);
    Val corrected = estimate + correction;
    return select(abs(correction) < HUGE_VAL, corrected, estimate);
  });
  return {center, mean(builder, squares(builder, deviations(builder, x, center)), axes)};
}

Moments momentsOfRows(TensorBuilder &builder, const Tensor &x, const NormalizedRows &rows,
                      bool centered) {
  Shape axes = axesBetween(rows.axis, x.rank());
  // Each channel is reduced apart, which keeps the long passes in vectors in either layout.
  Sizes grouped;
  Sizes perChannel;
  if (rows.groups) {
    grouped = {x.size(0), *rows.groups, builder.sizeOf(x.size(1).expr() / *rows.groups)};
    perChannel = x.sizes().slice(0, 2) + Shape(axes.size(), 1);
  }
  auto spread = [&](const Tensor &perGroup) {
    return builder.reshape(builder.broadcast(perGroup, grouped), perChannel);
  };

  Moments moments;
  if (centered) {
    moments.mean = shiftedMean(builder, x, axes, [](const Tensor &same) { return same; });
    if (rows.groups)
      moments.mean = shiftedMean(builder, builder.reshape(moments.mean, grouped), 2, spread);
  }
  Tensor distances = centered ? deviations(builder, x, moments.mean) : x;
  moments.variance = mean(builder, squares(builder, distances), axes);
  if (rows.groups)
    moments.variance = spread(mean(builder, builder.reshape(moments.variance, grouped), 2));
  return moments;
}

} // namespace castnn::onnx
