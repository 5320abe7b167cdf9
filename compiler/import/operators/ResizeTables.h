// The tables from which Resize reads along one axis: constants where they serve every size, and
// else computed by each run.
#pragma once

#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Resampling.h"

namespace castnn::onnx {

/// A `ResizedAxis` whose sizes may vary.
struct RangedAxis {
  ResizedAxis atBounds() const { return {input.bound, output.bound, scale, begin, end}; }
  bool isUnchanged() const {
    return output == input && !varyingScale && scale == 1 && begin == 0 && end == 1;
  }

  Size input;
  Size output;
  /// A typical one, if it varies.
  float scale = 1;
  float begin = 0;
  float end = 1;
  /// Null if the scale is constant. Else a float scalar, whose inverse is at most `shrinkage`.
  Tensor varyingScale;
  SizeExpr shrinkage;
  /// Null unless the data decides the region. Else two float scalars, and the scale counts as
  /// varying.
  Tensor varyingBegin;
  Tensor varyingEnd;
};

/// The lists of a `Resampling` as tensors, and what is known of them.
struct ResizeTables {
  /// The element of `input` that a source names.
  Index indexOf(ElementBuilder &b, Val source, const Size &input) const {
    return areConstant ? toIndex(b, source, input) : clampedIndex(b, source, input);
  }

  Size taps;
  /// A single tap has no axis of its own.
  Tensor sources;
  Tensor weights;
  bool areConstant;
  bool mayHaveZeroWeight;
  /// Whether two taps weigh whole numbers of 16 bits without rounding, as when a size is doubled.
  bool blendsExactly;
};

/// The plan for the bounds, if it serves all sizes once its sources are held below the input's.
Expected<std::optional<Resampling>> commonPlan(const ResizeMethod &method, const RangedAxis &axis);

/// The weights are of `dtype`.
ResizeTables constantTables(TensorBuilder &builder, const Resampling &plan, DType dtype);
Expected<ResizeTables> runTimeTables(TensorBuilder &builder, const ResizeMethod &method,
                                     const RangedAxis &axis, DType dtype);
/// `Resampling::outside`, computed by the run.
Tensor runTimeOutside(TensorBuilder &builder, const ResizeMethod &method, const RangedAxis &axis);

} // namespace castnn::onnx
