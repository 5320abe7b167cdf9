// Which operators may get strings. Any other would compute with their ids, and give nonsense.
#pragma once

#include "compiler/import/Node.h"

namespace castnn::onnx {

/// Fails if the operator `name`, with its domain, gets strings that it does more with than move
/// them, compare them for equality or look them up.
Error checkStringOperands(StringRef name, Node &node);

} // namespace castnn::onnx
