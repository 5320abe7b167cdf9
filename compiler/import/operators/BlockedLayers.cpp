// ONNX Runtime's NCHWc operators. What it stores in blocks of channels is here an ordinary NCHW
// tensor with the same padded channels, so only the weights have to be put in order.
#include "compiler/import/onnx/BlockedLayout.h"
#include "compiler/import/operators/Delegation.h"
#include "compiler/import/operators/Padding.h"
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

Expected<Results> reorderInput(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRank(x, "the input", 4));
  if (node.flag("channels_last"))
    x = node.moveAxis(x, 3, 1);
  int64_t block = TRY(node.requiredSize(blockAttribute));
  Sizes sizes = x.sizes();
  sizes[1] = node.sizeOf(ceilDiv(sizes[1].expr(), block) * block);
  if (sizes == x.sizes())
    return x;
  TRY(checkShape(sizes.bounds()));
  return padWith(node, x, SizeExprs(4), sizes,
                 [&](ElementBuilder &b) { return b.floating(0, x.elementType()); });
}

Expected<Results> reorderOutput(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRank(x, "the input", 4));
  int64_t channels = TRY(node.requiredSize("channels"));
  if (channels > x.dim(1))
    return makeError("'channels' is {0}, but the input is {1}", channels, x.str());
  node.requireMargin(x.size(1).expr() - channels, "the input has too few channels");
  x = node.slice(x, 1, 0, channels);
  return node.flag("channels_last") ? node.moveAxis(x, 1, 3) : x;
}

/// The weights are O/block x I/block x H x W x block of I x block of O. Fewer inputs than a block
/// are not blocked.
Expected<Results> conv(Node &node) {
  Tensors operands = node.inputs();
  Tensor &filter = operands[1];
  TRY(expectRank(filter, "the weights", 4));
  int64_t outputs = TRY(node.requiredSize(blockAttribute));
  int64_t inputs = filter.dim(1) < outputs ? 1 : outputs;
  if (filter.isBounded() || filter.dim(0) % outputs != 0 || filter.dim(1) % inputs != 0)
    return makeError("the weights {0} are not in blocks of {1} channels", filter.str(), outputs);
  Tensor blocks = node.reshape(filter, {filter.dim(0) / outputs, filter.dim(1) / inputs,
                                        filter.dim(2), filter.dim(3), inputs, outputs});
  filter = node.reshape(node.transpose(blocks, {0, 5, 1, 4, 2, 3}), filter.sizes());
  return applyAs(node, "com.microsoft.FusedConv", operands);
}

constexpr Operator operators[] = {
    {"com.microsoft.nchwc.AveragePool", 1, "F",
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", asStandard},
    {"com.microsoft.nchwc.Conv", 1, "FF|FF", fusedConvAttributes, conv},
    {"com.microsoft.nchwc.GlobalAveragePool", 1, "F", "", asStandard},
    {"com.microsoft.nchwc.GlobalMaxPool", 1, "F", "", asStandard},
    {"com.microsoft.nchwc.MaxPool", 1, "F",
     "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", asStandard},
    {"com.microsoft.nchwc.ReorderInput", 1, "F", "channels_last", reorderInput},
    {"com.microsoft.nchwc.ReorderOutput", 1, "F", "channels channels_last", reorderOutput},
};

} // namespace

ArrayRef<Operator> blockedLayerOperators() { return operators; }

} // namespace castnn::onnx
