// What `--precision` lets a target round to. Accumulators are fp32 in every case.
#pragma once

#include "dialects/enums/EnumNames.h"

namespace castnn {

enum class Precision : uint8_t { Fp32, Fp16, Bf16, Tf32 };

/// As on the command line and in the manifest.
inline EnumNames namesOf(Precision) {
  static constexpr llvm::StringLiteral names[] = {"fp32", "fp16", "bf16", "tf32"};
  return names;
}

} // namespace castnn
