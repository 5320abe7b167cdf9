// The name, size and kind of each element type.
#include "compiler/import/onnx/DType.h"

#include <iterator>

namespace castnn::onnx {
namespace {

enum Kind : uint8_t { Other, Floating, Signed, Unsigned };

struct Facts {
  llvm::StringLiteral name;
  int64_t bits;
  Kind kind;
};

/// In the order of `DType`.
constexpr Facts facts[] = {
    {"undefined", 0, Other},
    {"float", 32, Floating},
    {"uint8", 8, Unsigned},
    {"int8", 8, Signed},
    {"uint16", 16, Unsigned},
    {"int16", 16, Signed},
    {"int32", 32, Signed},
    {"int64", 64, Signed},
    {"string", 32, Other},
    {"bool", 8, Other},
    {"float16", 16, Floating},
    {"double", 64, Floating},
    {"uint32", 32, Unsigned},
    {"uint64", 64, Unsigned},
    {"complex64", 64, Other},
    {"complex128", 128, Other},
    {"bfloat16", 16, Floating},
    {"float8e4m3fn", 8, Floating},
    {"float8e4m3fnuz", 8, Floating},
    {"float8e5m2", 8, Floating},
    {"float8e5m2fnuz", 8, Floating},
    {"uint4", 4, Unsigned},
    {"int4", 4, Signed},
    {"float4e2m1", 4, Floating},
    {"float8e8m0", 8, Floating},
    {"uint2", 2, Unsigned},
    {"int2", 2, Signed},
    {"float6e2m3", 6, Floating},
    {"float6e3m2", 6, Floating},
};

const Facts &factsOf(DType dtype) { return facts[static_cast<size_t>(dtype)]; }

} // namespace

DType dtypeNumbered(int64_t number) {
  return number > 0 && number < std::ssize(facts) ? static_cast<DType>(number) : DType::Undefined;
}

DType dtypeNamed(llvm::StringRef name) {
  for (const Facts &entry : facts)
    if (entry.name == name)
      return dtypeNumbered(&entry - facts);
  return DType::Undefined;
}

llvm::StringRef nameOf(DType dtype) { return factsOf(dtype).name; }
int64_t bitsOf(DType dtype) { return factsOf(dtype).bits; }
bool isFloat(DType dtype) { return factsOf(dtype).kind == Floating; }
bool isSigned(DType dtype) { return factsOf(dtype).kind == Signed; }
bool isUnsigned(DType dtype) { return factsOf(dtype).kind == Unsigned; }

} // namespace castnn::onnx
