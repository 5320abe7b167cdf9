// Sequences and optionals in files, and the tensors that a bundle has in their place.
#pragma once

#include "compiler/import/onnx/TensorData.h"
#include "targets/bundle/Plan.h"

namespace castnn::cli {

struct Composite {
  std::vector<onnx::TensorData> tensors;
  /// See `StoredComposite`.
  bool holdsValue = false;
};

/// A `SequenceProto` or an `OptionalProto`. Gives nothing for any other file.
llvm::Expected<std::optional<Composite>> readComposite(llvm::StringRef path);

/// `ports` in runs: the parts of each composite together, and each other port alone.
std::vector<llvm::ArrayRef<TensorInfo>> groupPorts(llvm::ArrayRef<TensorInfo> ports);

/// A tensor for each of one composite's `parts`; nothing for those that `value` has no use for.
llvm::Expected<std::vector<std::optional<onnx::TensorData>>>
spreadOverParts(const Composite &value, llvm::ArrayRef<TensorInfo> parts);

/// The reverse, for all of a model's output `ports`. A tensor counts as an optional that holds it.
/// Strings must be ids.
std::vector<Composite> gatherOutputs(llvm::ArrayRef<TensorInfo> ports,
                                     llvm::ArrayRef<onnx::TensorData> tensors);

/// What the output `ports` should hold, given the `values` of the model's own outputs. A part that
/// does not matter is taken from the `results` of a run, if there are any.
llvm::Expected<std::vector<onnx::TensorData>>
spreadOutputs(llvm::ArrayRef<Composite> values, llvm::ArrayRef<TensorInfo> ports,
              llvm::ArrayRef<onnx::TensorData> results);

/// The sizes of `count` items that share `total` as evenly as they can.
onnx::TensorData evenSizes(int64_t total, int64_t count);

} // namespace castnn::cli
