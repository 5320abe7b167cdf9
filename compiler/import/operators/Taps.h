// Interpolates between the pixels of an image.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// One pixel's part in a sample, along one axis or along several.
struct Tap {
  /// Always in range.
  Indices at;
  Val weight;
  /// False for a pixel of the zero padding.
  Val exists;
};
using Taps = llvm::SmallVector<Tap, 4>;

/// The position of the last pixel of an axis, as a number of the type of `like`.
Val lastPixel(ElementBuilder &b, const Size &size, Val like);

/// `pixel` is a whole number or not finite.
Tap tapAt(ElementBuilder &b, Val pixel, Val weight, const Size &size);

/// `confine` moves a pixel that lies outside the image to the one that stands for it.
Taps tapsAround(ElementBuilder &b, Val position, const Size &size, bool cubic = false,
                function_ref<Val(Val)> confine = nullptr);

/// Combines the weighted pixels of `x`, whose axes are those of `plane` and then one for each of
/// `axes`.
Val sample(ElementBuilder &b, const Tensor &x, const Indices &plane, ArrayRef<Taps> axes,
           graph::Combiner combiner = graph::Combiner::Sum);

/// The linear sample at `positions`. `hasShortcut` adds a branch for one that is clear of all
/// edges, which pays where few channels share the taps.
Val sampleAt(ElementBuilder &b, const Tensor &x, const Indices &plane, ArrayRef<Val> positions,
             bool hasShortcut);

/// `index` as a number of the type of `like`.
Val toReal(ElementBuilder &b, const Index &index, const Tensor &like);

/// A tensor of `sizes`, of which `body` stores some elements for each index of `tasks`. Unlike a
/// map it keeps its order, so that the last tasks, the channels, share one set of taps.
Tensor sampleInto(Node &node, DType dtype, const Sizes &sizes, const Sizes &tasks,
                  function_ref<void(ElementBuilder &, const Buffer &)> body);

Error checkImage(Node &node, const Tensor &x);

} // namespace castnn::onnx
