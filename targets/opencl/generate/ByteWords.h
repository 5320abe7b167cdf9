// Quantised products four terms at a time. A *word* holds the signed bytes of four neighbouring
// terms, and to the tile kernel it is one term.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::opencl {

constexpr int64_t bytesPerWord = 4;

/// The word of a quantised op's input whose bytes `byteAt(0)` to `byteAt(3)` locate; with `lanes`,
/// a vector of that word and the next ones.
Val loadWords(mlir::IntegerAttr zeroPoint, llvm::function_ref<Pointer(const Index &)> byteAt,
              Lanes lanes);

/// The word that stands for padding.
Val paddingWord(Builder &b, mlir::IntegerAttr zeroPoint);

/// Adds the products of the word `left` and each lane's word of `right` to that lane of `sums`.
Val addWordProducts(Val left, Val right, Val sums);

struct WordWeights {
  /// From batch x depth x columns of bytes.
  WordWeights(const HostTensor &bytes, mlir::IntegerAttr zeroPoint);

  /// batch x depth / 4 x columns
  HostTensor words;
  /// batch x columns: what takes the input's zero point out of the sums.
  HostTensor corrections;
};

} // namespace castnn::opencl
