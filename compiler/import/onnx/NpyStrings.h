// NumPy's strings of fixed width: `<U5` is five code points, `|S5` five bytes, and zeros fill both.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace castnn::onnx {

/// As UTF-8. `type` is a `.npy` header's, and `data` must hold `count` strings.
llvm::Expected<std::vector<std::string>> decodeNpyStrings(llvm::StringRef type,
                                                          llvm::StringRef data, int64_t count);

struct NpyElements {
  std::string type, data;
};

/// As code points, or as bytes if any string is not UTF-8.
NpyElements encodeNpyStrings(llvm::ArrayRef<llvm::StringRef> strings);

} // namespace castnn::onnx
