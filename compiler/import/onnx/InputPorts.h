// Chooses the tensors that stand for an input which is a sequence or an optional.
#pragma once

#include "compiler/import/onnx/ImportOptions.h"
#include "compiler/import/onnx/Model.h"
#include "dialects/enums/PortPart.h"

namespace castnn::onnx {

struct InputPort : ValueInfo {
  /// The model's own name for it.
  const std::string &wholeName() const { return part ? part->whole : name; }

  std::optional<PortPart> part;
};

/// A composite `input` as its parts, and any other as it is. The names in `--shape` and `--const`
/// choose the form of a sequence: `x[0]` gives items, `x.sizes` joins them, and else it is a stack.
std::vector<InputPort> portsOf(const ValueInfo &input, const ImportOptions &options);

/// Says how to give a sequence that no option describes.
std::string noteOnStack(const InputPort &stack);

} // namespace castnn::onnx
