// ONNX's element types.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace castnn::onnx {

/// The numbers are those of `TensorProto.DataType`.
enum class DType : uint8_t {
  Undefined = 0,
  Float = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Double = 11,
  UInt32 = 12,
  UInt64 = 13,
  Complex64 = 14,
  Complex128 = 15,
  BFloat16 = 16,
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
  Float6E2M3 = 27,
  Float6E3M2 = 28,
};

/// `Undefined` for a number or a name that is none of the above.
DType dtypeNumbered(int64_t number);
DType dtypeNamed(llvm::StringRef name);
/// The name in ONNX's text syntax.
llvm::StringRef nameOf(DType dtype);

/// The bits that an element takes in `raw_data`. For a string, those of its id.
int64_t bitsOf(DType dtype);
bool isFloat(DType dtype);
bool isSigned(DType dtype);
/// A bool is neither signed nor unsigned.
bool isUnsigned(DType dtype);
inline bool isInteger(DType dtype) { return isSigned(dtype) || isUnsigned(dtype); }

} // namespace castnn::onnx
