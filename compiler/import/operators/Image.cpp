// Image operators that read whole pixels: LRN, CenterCropPad, and the inverses of two windows.
#include "compiler/import/operators/Padding.h"
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/RangedOperands.h"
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
    if (x.size(1).extent)
      element = select(x.size(1).covers(b, neighbor[1]), element, element.like(0));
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
  Sizes wanted = TRY(node.givenSizes(1));
  Shape axes = node.has("axes") ? TRY(normalizeAxes(node.integers("axes"), x.rank()))
                                : axesBetween(0, x.rank());
  if (wanted.size() != axes.size())
    return makeError("it has {0} sizes for {1} axes", wanted.size(), axes.size());
  Sizes sizes = x.sizes();
  SizeExprs before(x.rank());
  for (auto [axis, size] : llvm::zip_equal(axes, wanted)) {
    TRY(checkShape(size.bound));
    // Rounding toward zero leaves the odd element at the end, whether it is cut or added.
    SizeExpr growth = size.expr() - sizes[axis].expr();
    before[axis] = max(growth, 0) / 2 - max(growth * -1, 0) / 2;
    sizes[axis] = size;
  }
  TRY(checkShape(sizes.bounds()));
  return padWith(node, x, before, sizes,
                 [&](ElementBuilder &b) { return b.integer(0, x.elementType()); });
}

/// Col2Im along spatial dimension `dim`, whose taps are at `tapAxis` of `x` and whose positions are
/// at `axis`. With a stride, pixel `p` of the padded image takes only the taps `p % stride + i *
/// stride`, so each such *phase* is an axis of its own until a view joins them. The stride or the
/// dilation is 1.
Tensor overlapAdd(Node &node, const Tensor &x, int64_t tapAxis, int64_t axis, const Window &window,
                  int64_t dim, int64_t pixels) {
  int64_t stride = window.strides[dim];
  int64_t first = window.padsBefore[dim] / stride;
  int64_t skipped = window.padsBefore[dim] % stride;
  int64_t terms = ceilDiv(window.taps[dim], stride);
  Sizes sizes = x.sizes();
  sizes[tapAxis] = stride;
  sizes[axis] = ceilDiv(skipped + pixels, stride);
  auto term = [&](ElementBuilder &b, const Index &number) {
    Indices at(ArrayRef(b.indices()).take_front(x.rank()));
    at[tapAxis] += number * stride;
    at[axis] += first - number * window.dilations[dim];
    return x.read(b, at, b.integer(0, x.elementType()));
  };
  auto unrolled = [&](ElementBuilder &b) {
    Val sum = b.integer(0, x.elementType());
    for (int64_t number = 0; number < terms; ++number)
      sum = sum + term(b, number);
    return sum;
  };
  constexpr int64_t maxUnrolledTerms = 32;
  Tensor phases = terms <= maxUnrolledTerms
                      ? node.map(x.dtype, sizes, unrolled)
                      : node.reduce(x.dtype, sizes, Combiner::Sum, {terms},
                                    [&](ElementBuilder &b) { return term(b, b.indices().back()); });
  sizes[tapAxis] = 1;
  sizes[axis] = pixels;
  return node.view(phases, sizes, [&](ArrayRef<Index> at) {
    Index pixel = at[axis] + skipped;
    return replaced(replaced(at, tapAxis, pixel % stride), axis, pixel / stride);
  });
}

/// Each pixel sums over the taps that fall on it, so that no two outputs share a write.
Expected<Results> col2Im(Node &node) {
  Tensor x = node.input(0);
  Sizes image = TRY(node.givenSizes(1));
  Shape block = TRY(node.knownIntegers(2));
  TRY(expectRank(x, "the input", 3));
  TRY(checkShape(block));
  int64_t taps = product(block);
  if (block.size() != image.size() || taps == 0 || (x.size(1).expr() % taps).min() > 0)
    return makeError("blocks of {0} do not suit the input {1} and the image {2}", toString(block),
                     x.str(), toString(image.bounds()));
  Sizes sizes = Sizes{x.size(0), node.sizeOf(x.size(1).expr() / taps)} + image;
  TRY(checkShape(sizes.bounds()));
  Window window = TRY(readWindow(node, node.fill(x.dtype, sizes, 0), block));
  x = TRY(node.conform(x, "the input",
                       {x.size(0), node.count({sizes[1], taps}), node.count(window.output)}));
  Tensor blocks = node.reshape(x, sizes.slice(0, 2) + block + window.output);

  auto hasPhases = [&](int64_t dim) {
    return (window.strides[dim] == 1 || window.dilations[dim] == 1) &&
           window.strides[dim] <= image[dim].bound;
  };
  if (!image.isBounded() && blocks.elementCount() > 0 && product(sizes.bounds()) > 0 &&
      llvm::all_of(llvm::seq(window.rank()), hasPhases)) {
    for (int64_t dim = 0; dim < window.rank(); ++dim)
      blocks =
          overlapAdd(node, blocks, 2 + dim, 2 + window.rank() + dim, window, dim, image[dim].bound);
    return node.reshape(blocks, sizes);
  }
  return node.reduce(x.dtype, sizes, Combiner::Sum, block, [&](ElementBuilder &b) {
    ArrayRef<Index> tap = ArrayRef(b.indices()).take_back(block.size());
    Indices at = joined({b.index(0), b.index(1)}, tap);
    Val lands = b.boolean(true);
    for (int64_t dim = 0; dim < window.rank(); ++dim) {
      Index distance = b.index(dim + 2) - window.inputAt(dim, 0, tap[dim]);
      lands = lands & b.less(distance % window.strides[dim], 1);
      at.push_back(distance / window.strides[dim]);
      if (window.output[dim].extent)
        lands = lands & window.output[dim].covers(b, at.back());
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
  indices = TRY(node.conform(indices, "the indices", x.sizes()));
  TRY(node.require("kernel_shape"));
  Window window = TRY(readWindowAttributes(node, TRY(node.sizes("kernel_shape", x.rank() - 2, 1))));
  Sizes sizes = TRY(node.givenSizes(2));
  if (!node.input(2)) {
    sizes = x.sizes().slice(0, 2);
    for (int64_t dim = 0; dim < window.rank(); ++dim) {
      SizeExpr start = (x.size(dim + 2).expr() - 1) * window.strides[dim];
      int64_t reach = window.inputAt(dim, 0, window.taps[dim]).constant();
      sizes.push_back(checkedSize(node, start + reach - window.padsAfter[dim]));
    }
  }
  TRY(checkShape(sizes.bounds()));
  TRY(checkConstantRange(node, indices, "an index", product(sizes.bounds()) - 1));
  Tensor zeros = node.fill(x.dtype, {node.count(sizes)}, 0);
  if (zeros.elementCount() == 0)
    return node.fill(x.dtype, sizes, 0);
  // Windows that overlap may name one place twice, so the writes go in order.
  Tensors flat = node.routine(zeros, {}, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    forEach(b, "element", x.sizes(), [&](ArrayRef<Index> at) {
      Index place = checkedPosition(b, indices.read(b, at), zeros.size(0));
      out[0].store(b, place, x.read(b, at));
    });
  });
  return node.reshape(flat[0], sizes);
}

constexpr Operator operators[] = {
    {"CenterCropPad", 18, "Ti", "axes", centerCropPad},
    {"Col2Im", 18, "Nii", "dilations pads strides", col2Im, "Constant `block_shape`"},
    {"LRN", 1, "F", "alpha beta bias size", lrn},
    {"MaxUnpool", 9, "Fi|i", "kernel_shape pads strides", maxUnpool},
};

} // namespace

ArrayRef<Operator> imageOperators() { return operators; }

} // namespace castnn::onnx
