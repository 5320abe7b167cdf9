// Inputs of the kinds that real programs meet, and that normal random values never resemble.
#pragma once

#include "compiler/import/onnx/TensorData.h"

namespace castnn::cli {

enum class InputKind : uint8_t { FlatRegions, Masks, WholeNumbers, Offsets, NoData };

constexpr InputKind inputKinds[] = {InputKind::FlatRegions, InputKind::Masks,
                                    InputKind::WholeNumbers, InputKind::Offsets, InputKind::NoData};

/// Such as "flat regions".
llvm::StringRef nameOf(InputKind kind);

/// Floats of 16 bits or more take every kind, and uint8 those that a picture can have.
bool suits(InputKind kind, onnx::DType dtype);

/// A tensor like `normal`, whose type `kind` suits.
onnx::TensorData hardTensor(InputKind kind, const onnx::TensorData &normal, uint64_t seed);

/// The tensor of `InputKind::NoData` with NaN for each of its pixels, which marks every result that
/// reads one.
onnx::TensorData tracedNoData(const onnx::TensorData &normal, uint64_t seed);

} // namespace castnn::cli
