// A tensor's elements in the compiler's own memory, and their way into and out of IR.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/Builders.h"

#include <memory>

namespace castnn {

/// Dense, row-major elements; a bool is a byte that holds 0 or 1. Copies share the elements.
class HostTensor {
public:
  HostTensor() = default;
  /// Uses `bytes`, aligned for the element type, where they are. `owner` keeps them alive; without
  /// one they are borrowed.
  HostTensor(mlir::RankedTensorType type, const void *bytes, std::shared_ptr<const void> owner);

  static HostTensor zeros(mlir::RankedTensorType type);
  /// `bytes` need no alignment.
  static HostTensor copyOf(mlir::RankedTensorType type, const void *bytes);
  /// Each value is converted to the element type, whichever that is.
  static HostTensor ofIntegers(mlir::RankedTensorType type, llvm::ArrayRef<int64_t> values);
  static HostTensor ofFloats(mlir::RankedTensorType type, llvm::ArrayRef<double> values);

  explicit operator bool() const { return static_cast<bool>(tensorType); }
  mlir::RankedTensorType type() const { return tensorType; }
  llvm::ArrayRef<int64_t> shape() const { return tensorType.getShape(); }
  mlir::Type elementType() const { return tensorType.getElementType(); }
  int64_t size() const { return tensorType.getNumElements(); }
  bool isBorrowed() const { return !owner; }

  llvm::ArrayRef<char> bytes() const { return values<char>(); }
  template <typename T>
  llvm::ArrayRef<T> values() const {
    return llvm::ArrayRef<T>(static_cast<const T *>(data),
                             graph::tensorBytes(tensorType) / sizeof(T));
  }
  /// For filling a tensor that was just made.
  template <typename T = char>
  llvm::MutableArrayRef<T> mutableValues() {
    return {const_cast<T *>(values<T>().data()), values<T>().size()};
  }

  /// Elements of any type, converted as C does. Integers count as signed.
  int64_t integerAt(int64_t position) const;
  double floatAt(int64_t position) const;
  llvm::SmallVector<int64_t> integers() const;
  llvm::SmallVector<double> floats() const;
  /// One element as an attribute for `arith.constant`.
  mlir::TypedAttr attributeAt(int64_t position) const;
  /// Whether there are elements, and all have the same bits.
  bool isSplat() const;

  HostTensor reshaped(llvm::ArrayRef<int64_t> shape) const;

private:
  mlir::RankedTensorType tensorType;
  const void *data = nullptr;
  std::shared_ptr<const void> owner;
};

/// The elements of a constant. Those of a blob are shared, not copied; compressed ones are widened.
HostTensor constantData(mlir::ElementsAttr value);
inline HostTensor constantData(graph::ConstantOp constant) {
  return constantData(constant.getValue());
}

/// `dense` when small, and else a blob that shares the tensor's elements (or copies them, if they
/// are borrowed). `lease` keeps the blob until an op holds it.
mlir::ElementsAttr toAttribute(const HostTensor &tensor, graph::BlobLease &lease);
graph::ConstantOp createConstant(mlir::OpBuilder &ir, mlir::Location location,
                                 const HostTensor &tensor);

} // namespace castnn
