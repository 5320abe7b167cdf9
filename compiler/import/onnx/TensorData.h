// The elements of a tensor as a file holds them, shared and never copied.
#pragma once

#include "compiler/import/onnx/DType.h"
#include "compiler/support/Arithmetic.h"

#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace castnn::onnx {

/// Read-only memory with any alignment, which lives as long as a copy of `owner` does.
struct Bytes {
  llvm::StringRef data;
  std::shared_ptr<const void> owner;
  bool isMapped = false;

  /// `range` lies within `data`.
  Bytes part(llvm::StringRef range) const { return {range, owner, isMapped}; }
  /// Gives back the pages of a mapped file that reading has brought in. They can be read again.
  void evict() const;

  static Bytes own(std::string contents);
  /// Maps a regular file into memory. The error gives the cause, but not the path.
  static llvm::Expected<Bytes> ofFile(llvm::StringRef path);
};

struct TensorData {
  DType dtype = DType::Undefined;
  Shape shape;
  /// Dense and row-major, in the encoding of `TensorProto.raw_data`.
  Bytes bytes;
};

/// Fails for a shape that is negative or past the limits.
llvm::Error checkShape(llvm::ArrayRef<int64_t> shape);
/// The size of a tensor's `raw_data`, if its shape passes `checkShape`.
llvm::Expected<int64_t> byteCount(DType dtype, llvm::ArrayRef<int64_t> shape);

/// Appends the low bytes of `bits`: as many as an element of `dtype` takes, and at least one.
void appendBits(std::string &bytes, DType dtype, uint64_t bits);
/// From what `appendBits` made of a typed field to `raw_data`. Only fp6 differs between the two.
std::string packTypedField(std::string bytes, DType dtype);
/// Appends the number written in `text` to `bytes`; false if `dtype` has no such value.
bool appendNumber(std::string &bytes, DType dtype, llvm::StringRef text);

/// Such as "[1, 3, 224, 224]".
std::string toString(llvm::ArrayRef<int64_t> sizes);

} // namespace castnn::onnx
