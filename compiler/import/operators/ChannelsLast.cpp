// ONNX Runtime's NHWC forms of standard operators. The transposes cancel those that the IR's own
// channels-last ops have around them.
#include "compiler/import/operators/Delegation.h"
#include "compiler/import/operators/NamedActivation.h"
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

/// Here the weights have their channels last too.
Expected<Results> nhwcConv(Node &node) {
  Tensor filter = node.input(1);
  TRY(expectRankAtLeast(filter, "the weights", 3));
  filter = node.moveAxis(filter, filter.rank() - 1, 1);
  return resultInLayout(node, true, "Conv", {node.input(0), filter, node.input(2)});
}

Expected<Results> nhwcMaxPool(Node &node) {
  return resultInLayout(node, true, "MaxPool", node.inputs());
}

Expected<Results> qLinearConv(Node &node) {
  return resultInLayout(node, node.flag("channels_last"), "QLinearConv", node.inputs());
}

/// `com.ms.internal.nhwc` has the names, the versions and the weights of the default domain.
Expected<Results> internal(Node &node) {
  return activate(node,
                  TRY(resultInLayout(node, true, node.opType(), node.inputs(), node.opset())));
}

constexpr Operator operators[] = {
    {"com.microsoft.NhwcConv", 1, "FF|F", convAttributes, nhwcConv},
    {"com.microsoft.NhwcMaxPool", 1, "N", "auto_pad ceil_mode dilations kernel_shape pads strides",
     nhwcMaxPool},
    {"com.microsoft.QLinearConv", 1, "IfIKfKfi|i",
     "auto_pad channels_last dilations group kernel_shape pads strides", qLinearConv},
    {"com.ms.internal.nhwc.AveragePool", 7, "F",
     "activation activation_params auto_pad ceil_mode count_include_pad dilations kernel_shape "
     "pads strides",
     internal},
    {"com.ms.internal.nhwc.BatchNormalization", 7, "Fffff",
     "activation activation_params epsilon momentum spatial training_mode", internal, "One output"},
    {"com.ms.internal.nhwc.Conv", 1, "FF|F", fusedConvAttributes, internal},
    {"com.ms.internal.nhwc.ConvTranspose", 1, "FF|F",
     "activation activation_params auto_pad dilations group kernel_shape output_padding "
     "output_shape pads strides",
     internal},
    {"com.ms.internal.nhwc.DepthToSpace", 1, "T", "blocksize mode", internal},
    {"com.ms.internal.nhwc.GlobalAveragePool", 1, "F", "", internal},
    {"com.ms.internal.nhwc.GlobalMaxPool", 1, "F", "", internal},
    {"com.ms.internal.nhwc.GridSample", 16, "Tf", "align_corners mode padding_mode", internal},
    {"com.ms.internal.nhwc.InstanceNormalization", 6, "FFF", "activation activation_params epsilon",
     internal},
    {"com.ms.internal.nhwc.LRN", 1, "F", "alpha beta bias size", internal},
    {"com.ms.internal.nhwc.MaxPool", 1, "N",
     "activation activation_params auto_pad ceil_mode dilations kernel_shape pads storage_order "
     "strides",
     internal, "One output"},
    {"com.ms.internal.nhwc.QLinearConv", 10, "IfIKfKfi|i", convAttributes, internal},
    // Its scales, sizes and axes are in the order of the input's axes already.
    {"com.ms.internal.nhwc.Resize", 11, "T|ffi",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     asStandard},
    {"com.ms.internal.nhwc.SpaceToDepth", 1, "T", "blocksize mode", internal},
};

} // namespace

ArrayRef<Operator> channelsLastOperators() { return operators; }

} // namespace castnn::onnx
