// The number types that tensor cores multiply. Their sums are fp32, or int32 for int8.
#pragma once

#include "dialects/enums/EnumNames.h"

namespace castnn::opencl {

enum class MmaInput : uint8_t { F16, Bf16, Tf32, Int8 };

inline EnumNames namesOf(MmaInput) {
  static constexpr llvm::StringLiteral names[] = {"f16", "bf16", "tf32", "int8"};
  return names;
}

inline bool is16Bit(MmaInput input) { return input == MmaInput::F16 || input == MmaInput::Bf16; }

/// A *pack* is 32 bits of neighbouring terms. Counted in packs, the instructions for all inputs
/// have one shape and one layout. A quantised GEMM's terms are packs already.
inline int64_t termsPerPack(MmaInput input) { return is16Bit(input) ? 2 : 1; }

} // namespace castnn::opencl
