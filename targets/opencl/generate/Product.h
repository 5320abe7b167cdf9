// The one generator of matrix products, which serves matmul, convolution and Winograd's products.
#pragma once

#include "targets/opencl/generate/WorkItems.h"
#include "targets/opencl/schedule/ProductSchedule.h"

namespace castnn::opencl {

/// Gives the left matrix's element, or with `lanes` the four from `term` on.
using LeftLoader =
    std::function<Val(const Index &batch, const Index &row, const Index &term, Lanes lanes)>;
/// Gives the four elements of the right matrix from `column` on. Those past its edge may be
/// anything.
using RightLoader = std::function<Val(const Index &batch, const Index &term, const Index &column)>;

/// The sums of four neighbouring columns. They may lie outside the product, in whole or in part.
struct Sums {
  Index batch, row, column;
  Val values;
};
/// Gets many at once, so that it can start all its loads before its first store.
using SumWriter = std::function<void(llvm::ArrayRef<Sums>)>;

/// Each function is called once for each kernel, and gives that kernel's way to reach the data.
struct Product {
  /// Starts the kernels' names.
  llvm::StringRef kind;
  ProductShape shape;
  /// f32 or i32. Loaders convert to it.
  mlir::Type sumType;
  std::function<LeftLoader(KernelBuilder &)> left;
  std::function<RightLoader(KernelBuilder &)> right;
  std::function<SumWriter(KernelBuilder &)> result;
  /// Whether each term is a word of four bytes.
  bool takesWords = false;
};

/// Sums in exchange memory, as splits x batch x rows x columns, with the columns rounded up to
/// four.
struct PartialSums {
  PartialSums(PlanBuilder &plan, const ProductShape &shape, mlir::Type type, int64_t splits);

  ProductShape shape;
  int64_t splits;
  ExchangeBuffer buffer;

  Shape layout() const;
  Pointer bind(KernelBuilder &k) const { return k.exchange(buffer); }
  /// The total over the splits.
  Val load(const Pointer &bound, const Index &batch, const Index &row, const Index &column,
           Lanes lanes = {}) const;
};

/// Adds the launches of `product`, on the tiles in order of preference, with `splits` as in
/// `ProductSchedule`.
void addProduct(PlanBuilder &plan, mlir::Operation *op, const Product &product,
                llvm::ArrayRef<Tile> tiles, int64_t splits);

/// The same, but leaves the sums in `partial` and does not use `product.result`.
void addPartialProduct(PlanBuilder &plan, mlir::Operation *op, const Product &product,
                       llvm::ArrayRef<Tile> tiles, const PartialSums &partial);

/// One launch. Split `s` of batch `b` reaches the writer as batch `s * shape.batch + b`.
void addTileKernel(PlanBuilder &plan, mlir::Operation *op, const Product &product,
                   const ProductSchedule &schedule);

} // namespace castnn::opencl
