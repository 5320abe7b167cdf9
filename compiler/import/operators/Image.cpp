// Image operators that read whole pixels: LRN, CenterCropPad, and the inverses of two windows.
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

using graph::Combiner;

Expected<Results> lrn(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRankAtLeast(x, "the input", 2));
  int64_t size = TRY(node.requiredSize("size"));
  int64_t before = std::min((size - 1) / 2, x.dim(1));
  int64_t after = std::min(size / 2, x.dim(1));
  auto square = [&](ElementBuilder &b) {
    ArrayRef<Index> at = b.indices();
    Indices neighbor = replaced(at.drop_back(), 1, at[1] + at.back() - before);
    Val element = x.read(b, neighbor, b.integer(0, x.elementType()));
    return element * element;
  };
  auto divide = [&](ElementBuilder &b, Val sum) {
    double alpha = node.real("alpha", 1e-4) / static_cast<double>(size);
    Val factor = pow(sum * alpha + node.real("bias", 1), -node.real("beta", 0.75));
    return x.read(b) * factor;
  };
  return node.reduce(x.dtype, x.sizes(), Combiner::Sum, {before + 1 + after}, square, divide);
}

Expected<Results> centerCropPad(Node &node) {
  Tensor x = node.input(0);
  Shape wanted = TRY(node.knownIntegers(1));
  Shape axes = node.has("axes") ? TRY(normalizeAxes(node.integers("axes"), x.rank()))
                                : axesBetween(0, x.rank());
  if (wanted.size() != axes.size())
    return makeError("it has {0} sizes for {1} axes", wanted.size(), axes.size());
  Shape shape(x.shape());
  for (auto [axis, size] : llvm::zip_equal(axes, wanted))
    shape[axis] = size;
  TRY(checkShape(shape));
  return node.map(x.dtype, shape, [&](ElementBuilder &b) {
    Indices at = b.indices();
    // Rounding toward zero leaves the odd element at the end, whether it is cut or added.
    for (int64_t axis : axes)
      at[axis] += (x.dim(axis) - shape[axis]) / 2;
    return x.read(b, at, b.integer(0, x.elementType()));
  });
}

/// Each pixel sums over the taps that fall on it, so that no two outputs share a write.
Expected<Results> col2Im(Node &node) {
  Tensor x = node.input(0);
  Shape image = TRY(node.knownIntegers(1));
  Shape block = TRY(node.knownIntegers(2));
  TRY(expectRank(x, "the input", 3));
  TRY(checkShape(block));
  int64_t taps = product(block);
  if (block.size() != image.size() || taps == 0 || x.dim(1) % taps != 0)
    return makeError("blocks of {0} do not suit the input {1} and the image {2}", toString(block),
                     x.str(), toString(image));
  Sizes sizes = Sizes{x.dim(0), x.dim(1) / taps} + image;
  TRY(checkShape(sizes.bounds()));
  Window window = TRY(readWindow(node, node.fill(x.dtype, sizes, 0), block));
  TRY(expectShape(x, "the input", {x.dim(0), x.dim(1), product(window.output.bounds())}));
  Tensor blocks = node.reshape(x, sizes.slice(0, 2) + block + window.output);

  return node.reduce(x.dtype, sizes, Combiner::Sum, block, [&](ElementBuilder &b) {
    ArrayRef<Index> tap = ArrayRef(b.indices()).take_back(block.size());
    Indices at = joined({b.index(0), b.index(1)}, tap);
    Val lands = b.boolean(true);
    for (int64_t dim = 0; dim < window.rank(); ++dim) {
      Index distance = b.index(dim + 2) - window.inputAt(dim, 0, tap[dim]);
      lands = lands & b.less(distance % window.strides[dim], 1);
      at.push_back(distance / window.strides[dim]);
    }
    Val zero = b.integer(0, x.elementType());
    return select(lands, blocks.read(b, at, zero), zero);
  });
}

/// The indices count in the result, which has the shape of what MaxPool took them from.
Expected<Results> maxUnpool(Node &node) {
  Tensor x = node.input(0);
  Tensor indices = node.input(1);
  TRY(expectRankAtLeast(x, "the input", 3));
  TRY(expectShape(indices, "the indices", x.shape()));
  TRY(node.require("kernel_shape"));
  Window window = TRY(readWindowAttributes(node, TRY(node.sizes("kernel_shape", x.rank() - 2, 1))));
  Shape shape(x.shape());
  for (int64_t dim = 0; dim < window.rank(); ++dim)
    shape[dim + 2] = window.inputAt(dim, x.dim(dim + 2) - 1, window.taps[dim]).constant() -
                     window.padsAfter[dim].max();
  if (node.input(2))
    shape = TRY(node.knownIntegers(2));
  TRY(checkShape(shape));
  TRY(checkConstantRange(node, indices, "an index", product(shape) - 1));
  Tensor zeros = node.fill(x.dtype, {product(shape)}, 0);
  if (zeros.elementCount() == 0)
    return node.reshape(zeros, shape);
  // Windows that overlap may name one place twice, so the writes go in order.
  Tensors flat = node.routine(zeros, {}, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    forEach(b, "element", x.shape(), [&](ArrayRef<Index> at) {
      Index place = checkedPosition(b, indices.read(b, at), zeros.dim(0));
      out[0].store(b, place, x.read(b, at));
    });
  });
  return node.reshape(flat[0], shape);
}

constexpr Operator operators[] = {
    {"CenterCropPad", 18, "Ti", "axes", centerCropPad, Bounded::No, "Constant `shape`"},
    {"Col2Im", 18, "Nii", "dilations pads strides", col2Im, Bounded::No,
     "Constant `image_shape` and `block_shape`"},
    {"LRN", 1, "F", "alpha beta bias size", lrn, Bounded::Batch},
    {"MaxUnpool", 9, "Fi|i", "kernel_shape pads strides", maxUnpool, Bounded::No,
     "Constant `output_shape`"},
};

} // namespace

ArrayRef<Operator> imageOperators() { return operators; }

} // namespace castnn::onnx
