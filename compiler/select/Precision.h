// What `--precision` lets a target round to. Sums are fp32 in every case.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace castnn {

enum class Precision : uint8_t { Fp32, Fp16, Bf16 };

/// As the command line and the manifest spell it.
inline llvm::StringRef nameOf(Precision precision) {
  return precision == Precision::Fp16 ? "fp16" : precision == Precision::Bf16 ? "bf16" : "fp32";
}

} // namespace castnn
