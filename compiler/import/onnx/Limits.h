// The largest models that castnn accepts; docs/operators.md states the same numbers.
#pragma once

#include <cstdint>

namespace castnn::onnx {

/// Of the model's inputs and outputs, as `castnn_tensor` has room for; and of any other tensor.
constexpr int64_t maxArgumentRank = 8;
constexpr int64_t maxRank = 24;
/// In one tensor. An index then fits 32 bits, and the product of two sizes fits 64.
constexpr int64_t maxElements = INT32_MAX;
/// With functions inlined and loops unrolled.
constexpr int64_t maxNodes = 100'000;
/// Of subgraphs and function calls.
constexpr int64_t maxNesting = 32;
/// In all the sequences that nodes give. Each node that changes a sequence gives a new one.
constexpr int64_t maxSequenceItems = int64_t{1} << 24;
/// Messages and strings in a file, each of which takes more memory than its encoding.
constexpr int64_t maxFields = 4'000'000;
/// Characters in a number. The longest exact decimal form of a double has 1,077.
constexpr int64_t maxNumberLength = 2'000;
/// In an operand that must be known at compile time.
constexpr int64_t maxKnownElements = int64_t{1} << 20;
/// In all the tensors that are computed to know those operands; and in a sparse weight.
constexpr int64_t maxFoldedElements = int64_t{1} << 26;

} // namespace castnn::onnx
