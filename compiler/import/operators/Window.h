// The sliding window of a convolution or a pool, and the IR's channels-last (NHWC) form.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// Each list has one number for each spatial dimension.
struct Window {
  int64_t rank() const { return std::ssize(taps); }
  /// From the first tap to the last, both included.
  int64_t span(int64_t dim) const { return (taps[dim] - 1) * dilations[dim] + 1; }
  /// The same in a run, where the weights' sizes vary.
  SizeExpr liveSpan(int64_t dim) const { return (liveTaps[dim] - 1) * dilations[dim] + 1; }
  /// Where in the input a tap of an output position falls, but for the shift.
  Index inputAt(int64_t dim, const Index &position, const Index &tap) const {
    return position * strides[dim] + tap * dilations[dim] - padsBefore[dim];
  }

  SizeExpr shift(int64_t dim) const { return shifts.empty() ? 0 : shifts[dim]; }

  Shape taps;
  Shape strides;
  Shape dilations;
  Shape padsBefore;
  SizeExprs padsAfter;
  Sizes output;
  /// Further padding in front whose amount varies, as "SAME" gives with a stride. Empty if there is
  /// none.
  SizeExprs shifts;
  SizeExprs liveTaps;
};

/// Reads `strides`, `dilations` and `pads`, and leaves `output` empty.
Expected<Window> readWindowAttributes(Node &node, const Sizes &kernel);
/// Also applies `auto_pad` and `ceil_mode`, and works out `output` for `x`, which is N x C x ....
Expected<Window> readWindow(Node &node, const Tensor &x, const Sizes &kernel);

/// Gets the result's indices in ONNX's order, N x C x ..., and the value computed there.
using WindowEpilogue = function_ref<Val(ElementBuilder &, ArrayRef<Index>, Val)>;

/// These take and give tensors in ONNX's order. `filter` is O x C/groups x taps.
Tensor convolve(TensorBuilder &builder, const Tensor &image, const Tensor &filter,
                const Window &window, int64_t groups, WindowEpilogue epilogue = nullptr);
Tensor pool(TensorBuilder &builder, graph::Combiner combiner, const Tensor &image,
            const Window &window, WindowEpilogue epilogue = nullptr);

constexpr llvm::StringLiteral convAttributes = "auto_pad dilations group kernel_shape pads strides";
constexpr llvm::StringLiteral fusedConvAttributes =
    "activation activation_params auto_pad dilations group kernel_shape pads strides";

/// Whether `size`, a number of channels, can be shared out among `groups`; a run requires it.
bool dividesInto(TensorBuilder &builder, const Size &size, int64_t groups);
/// Checks Conv's input and filter against each other and its attributes.
Expected<Window> readConvWindow(Node &node, const Tensor &x, const Tensor &filter, int64_t groups);

} // namespace castnn::onnx
