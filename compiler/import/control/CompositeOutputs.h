// Takes the model's sequence and optional outputs apart.
#pragma once

#include "compiler/import/tensors/Datum.h"
#include "compiler/import/tensors/TensorBuilder.h"
#include "dialects/enums/PortPart.h"

namespace castnn::onnx {

struct OutputPort {
  std::string name;
  /// A tensor, or a fork of tensors.
  Datum value;
  std::optional<PortPart> part;
};

/// The parts of a composite `output`, and any other as it is. A part that a run has no use for is
/// empty there, or 0 if it is a scalar. A sequence that is always empty gets the `declared` type.
Expected<std::vector<OutputPort>> portsOfOutput(TensorBuilder &builder, const std::string &name,
                                                const Datum &output, DType declared);

} // namespace castnn::onnx
