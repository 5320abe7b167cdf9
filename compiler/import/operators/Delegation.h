// For operators that are defined through others.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// The operator `name` on other operands, with the attributes and the outputs of `node`. A null
/// operand is left out.
Expected<Results> applyAs(Node &node, StringRef name, const Tensors &operands,
                          int64_t opset = newestOpset);
/// Its first result.
Expected<Tensor> resultAs(Node &node, StringRef name, const Tensors &operands,
                          int64_t opset = newestOpset);
/// The same where the first operand and the result have their channels last, if `channelsLast`.
Expected<Tensor> resultInLayout(Node &node, bool channelsLast, StringRef name, Tensors operands,
                                int64_t opset = newestOpset);

/// For a row that is another name for the default domain's operator of the node's type.
Expected<Results> asStandard(Node &node);

} // namespace castnn::onnx
