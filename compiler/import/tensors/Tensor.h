// The importer's handle on a tensor: an IR value with its ONNX type and run-time sizes.
#pragma once

#include "compiler/emit/GraphBuilder.h"
#include "compiler/import/onnx/TensorData.h"
#include "compiler/support/Errors.h"
#include "compiler/support/IndexLists.h"

namespace castnn::onnx {

using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using llvm::function_ref;
using llvm::StringRef;

/// The least and the greatest value that an integer may have, both included.
struct Interval {
  int64_t min;
  int64_t max;
};

/// The size of one dimension. If it varies it is *bounded*: the IR has room for `bound` elements,
/// of which the first `extent` count, and the rest hold junk.
struct Size {
  Size(int64_t bound = 0, const SizeExpr *extent = nullptr)
      : bound(bound), extent(bound > 0 ? extent : nullptr) {}
  bool operator==(const Size &) const = default;

  SizeExpr expr() const { return extent ? *extent : bound; }

  /// The size as an `i64`, and as an index.
  Val read(ElementBuilder &b) const;
  Index index(ElementBuilder &b) const;
  /// Whether `index`, which is below the bound, is no junk.
  Val covers(ElementBuilder &b, const Index &index) const;

  int64_t bound;
  /// Null if the size is static. `TensorBuilder::sizeOf` gives equal sizes one address.
  const SizeExpr *extent;
};

struct Sizes : llvm::SmallVector<Size, 4> {
  using Size = onnx::Size; // not the base class's member
  using SmallVector::SmallVector;
  Sizes(ArrayRef<int64_t> shape) : SmallVector(shape.begin(), shape.end()) {}
  Sizes(const Shape &shape) : Sizes(ArrayRef(shape)) {}

  Shape bounds() const;
  bool isBounded() const;
  SizeExprs exprs() const;
  /// The sizes from `begin` up to `end`.
  Sizes slice(size_t begin, size_t end = SIZE_MAX) const;
  Sizes operator+(const Sizes &rhs) const;
  /// Whether the element at the first `size()` of `indices` is no junk.
  Val cover(ElementBuilder &b, ArrayRef<Index> indices) const;
  /// The number of elements, as an `i64`.
  Val count(ElementBuilder &b) const;
};

struct Tensor {
  explicit operator bool() const { return static_cast<bool>(value); }

  /// The static sizes and bounds.
  ArrayRef<int64_t> shape() const { return graph::shapeOf(value); }
  int64_t rank() const { return std::ssize(shape()); }
  /// A negative `axis` counts from the end.
  int64_t dim(int64_t axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }
  int64_t elementCount() const { return product(shape()); }
  mlir::Type elementType() const { return graph::typeOf(value).getElementType(); }

  bool isBounded() const { return !extents.empty(); }
  Sizes sizes() const;
  Size size(int64_t axis) const { return sizes()[axis < 0 ? axis + rank() : axis]; }
  /// This tensor with the extents of `sizes`, whose bounds are its shape.
  Tensor withSizes(const Sizes &sizes) const;

  /// An element, marked unsigned if the type is. Only with `padding` may `at` lie outside.
  Val read(ElementBuilder &b, ArrayRef<Index> at, Val padding = {}) const;
  /// The element at the domain's coordinates, with NumPy's broadcasting.
  Val read(ElementBuilder &b) const;

  /// Such as "float[1, 3]".
  std::string str() const;

  /// Its elements have the type that `dtype` is computed in; see Types.h.
  mlir::Value value;
  DType dtype = DType::Undefined;
  /// One for each dimension, or none if all are static.
  llvm::SmallVector<const SizeExpr *, 0> extents;
  /// If it stands for the result of a ZipMap: a string or an integer for each column.
  mlir::ArrayAttr labels;
};

using Tensors = llvm::SmallVector<Tensor, 2>;

/// The axes from `begin` up to `end`.
Shape axesBetween(int64_t begin, int64_t end);

/// Loops over `sizes` in row-major order.
void forEach(ElementBuilder &b, StringRef name, const Sizes &sizes,
             function_ref<void(ArrayRef<Index>)> body);

/// An integer as an index, which the caller has made sure is at least 0 and below `size`.
Index toIndex(ElementBuilder &b, Val integer, int64_t size);
/// The same below a size's bound. One past a symbolic size, as junk may be, gives the last element.
/// That tells `graph-infer-boxes` how much of the tensor is read.
Index toIndex(ElementBuilder &b, Val integer, const Size &size);
Val toInt64(ElementBuilder &b, const Index &index);
/// An integer from the model's data as an index, counting from the end if negative. One out of
/// range gives 0, and fails the run unless `matters` is false.
Index checkedIndex(ElementBuilder &b, Val integer, const Size &size, Val matters = {});

} // namespace castnn::onnx
