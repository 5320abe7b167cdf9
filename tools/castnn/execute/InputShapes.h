// The shapes of one run's inputs, within the ranges of a bundle.
#pragma once

#include "tools/castnn/common/Manifest.h"

#include "llvm/Support/JSON.h"

#include <map>

namespace castnn::cli {

/// By the input's name.
using InputShapes = std::map<std::string, Shape>;

/// Gives a size within the range of the symbol with this number.
using SizeChooser = llvm::function_ref<int64_t(unsigned symbol, SizeRange range)>;

/// The size for which the cost models choose.
int64_t typicalSize(unsigned symbol, SizeRange range);

/// Whether `shape` is within the ranges of `input`.
bool admits(const TensorInfo &input, llvm::ArrayRef<int64_t> shape);

/// `given`, and a shape for each other input. Axes with one symbol get one size, from `given` if it
/// has the symbol and else from `choose`.
InputShapes completeShapes(const Variant &variant, const InputShapes &given, SizeChooser choose);

/// Whether a run of `variant` can have inputs of the `given` shapes.
bool admits(const Variant &variant, const InputShapes &given);

/// Such as `float[1..8, 3]`.
std::string describeRanges(const TensorInfo &input);
/// Such as `ids=2x17`, for a shell.
std::string describeShape(const std::string &name, llvm::ArrayRef<int64_t> shape);
llvm::json::Value shapesToJson(const InputShapes &shapes);

} // namespace castnn::cli
