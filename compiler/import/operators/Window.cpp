// Works out a window's geometry, and wraps the channels-last (NHWC) ops in views.
#include "compiler/import/operators/Window.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/RangedFilters.h"

namespace castnn::onnx {

Expected<Window> readWindowAttributes(Node &node, const Sizes &kernel) {
  Shape taps = kernel.bounds();
  int64_t rank = std::ssize(taps);
  Window window{taps};
  window.liveTaps = kernel.exprs();
  window.strides = TRY(node.sizes("strides", rank, 1));
  window.dilations = TRY(node.sizes("dilations", rank, 1));
  Shape pads = TRY(node.sizes("pads", 2 * rank, 0));
  window.padsBefore.assign(pads.begin(), pads.begin() + rank);
  window.padsAfter.assign(pads.begin() + rank, pads.end());
  for (int64_t dim = 0; dim < rank; ++dim)
    if (taps[dim] < 1 || window.span(dim) > maxElements)
      return makeError("the kernel {0} is empty or too large", toString(taps));
  for (const SizeExpr &count : window.liveTaps)
    node.requireMargin(count - 1, "the kernel is empty");
  auto agrees = [&](int64_t count, const Size &own) { return node.unify(count, own).has_value(); };
  if (ArrayRef<int64_t> declared = node.integers("kernel_shape");
      !declared.empty() && !llvm::equal(declared, kernel, agrees))
    return makeError("'kernel_shape' is {0}, but the weights have {1}", toString(declared),
                     toString(taps));
  return window;
}

Expected<Window> readWindow(Node &node, const Tensor &x, const Sizes &kernel) {
  Window window = TRY(readWindowAttributes(node, kernel));
  std::string name = kernel.isBounded() ? "the window" : "the window " + toString(window.taps);
  StringRef padding = TRY(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  for (int64_t dim = 0; dim < window.rank(); ++dim) {
    SizeExpr size = x.size(dim + 2).expr();
    int64_t stride = window.strides[dim];
    int64_t &before = window.padsBefore[dim];
    SizeExpr &after = window.padsAfter[dim];
    if (padding.starts_with("SAME")) {
      SizeExpr positions = ceilDiv(size, stride);
      SizeExpr total = max((positions - 1) * stride + window.liveSpan(dim) - size, 0);
      SizeExpr front = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
      before = std::max<int64_t>(front.min(), 0);
      after = total - front;
      if (front.range().varies()) {
        window.shifts.resize(window.rank());
        window.shifts[dim] = max(front - before, 0);
      }
      window.output.push_back(node.sizeOf(positions));
      continue;
    }
    if (padding == "VALID")
      after = before = 0;
    SizeExpr room = size + before + after - window.liveSpan(dim);
    SizeExpr positions = room / stride + 1;
    // A last window may hang over the end, but must not start in the padding.
    if (node.flag("ceil_mode")) {
      positions = ceilDiv(room, stride) + 1;
      positions = positions - 1 + isLess((positions - 1) * stride, size + before);
    }
    SizeExpr margin = positions - min(size, 1);
    if (margin.max() < 0)
      return makeError("{0} does not fit the input {1}", name, x.str());
    node.requireMargin(margin, name + " does not fit the input");
    window.output.push_back(node.sizeOf(positions));
  }
  TRY(checkShape(window.output.bounds()));
  return window;
}

bool dividesInto(TensorBuilder &builder, const Size &size, int64_t groups) {
  SizeExpr rest = size.expr() % groups;
  if (rest.min() > 0)
    return false;
  builder.requireEqual(rest, 0, "the channels do not make whole groups");
  return true;
}

Expected<Window> readConvWindow(Node &node, const Tensor &x, const Tensor &filter, int64_t groups) {
  TRY(expectRankAtLeast(x, "the input", 3));
  TRY(expectRank(filter, "the weights", x.rank()));
  if (!node.unify(node.sizeOf(filter.size(1).expr() * groups), x.size(1)) ||
      !dividesInto(node, filter.size(0), groups))
    return makeError("the weights {0} do not match the input {1} with group = {2}", filter.str(),
                     x.str(), groups);
  Window window = TRY(readWindow(node, x, filter.sizes().slice(2)));
  TRY(checkShape((Sizes{x.dim(0), filter.dim(0)} + window.output).bounds()));
  return window;
}

namespace {

/// The way between ONNX's order and the IR's, where a 1-D window also gets a height of one.
class NhwcLayout {
public:
  NhwcLayout(TensorBuilder &builder, const Window &original)
      : builder(builder), isLifted(original.rank() == 1), window(original) {
    if (!isLifted)
      return;
    for (Shape *ones : {&window.taps, &window.strides, &window.dilations})
      ones->insert(ones->begin(), 1);
    window.output.insert(window.output.begin(), 1);
    window.padsBefore.insert(window.padsBefore.begin(), 0);
  }

  mlir::Value operand(const Tensor &x) {
    Tensor moved = builder.moveAxis(x, 1, x.rank() - 1);
    return (isLifted ? builder.unsqueeze(moved, 1) : moved).value;
  }

  /// `build` makes the op from its shape, its window and its epilogue.
  Tensor
  result(const Tensor &x, Size channels, WindowEpilogue epilogue,
         function_ref<mlir::Value(const Shape &, const Shape &, const WindowSteps &, Epilogue)>
             build) {
    auto finish = [&](ElementBuilder &b, Val computed) {
      ArrayRef<Index> at = b.indices();
      Indices original =
          joined({at.front(), at.back()}, at.drop_front(isLifted ? 2 : 1).drop_back());
      return epilogue ? epilogue(b, original, computed) : computed;
    };
    Sizes sizes = Sizes{x.size(0)} + window.output + Sizes{channels};
    WindowSteps steps{window.strides, window.dilations, window.padsBefore, inputSizes(x)};
    Tensor y = Tensor{build(sizes.bounds(), window.taps, steps, finish), x.dtype}.withSizes(sizes);
    return builder.moveAxis(isLifted ? builder.pick(y, 1, 0) : y, x.rank() - 1, 1);
  }

private:
  /// Only along the dimensions in which a window can pass the end of a run's input.
  graph::SizesAttr inputSizes(const Tensor &x) const {
    Sizes input = (isLifted ? Sizes{1} : Sizes()) + x.sizes().slice(2);
    SizeExprs sizes;
    for (int64_t dim = 0; dim < window.rank(); ++dim) {
      SizeExpr reach = (window.output[dim].expr() - 1) * window.strides[dim] + window.span(dim) -
                       window.padsBefore[dim];
      SizeExpr excess = (reach - input[dim].expr()) * min(window.output[dim].expr(), 1);
      sizes.push_back(excess.max() > 0 ? input[dim].expr() : input[dim].bound);
    }
    return graph::varyingSizes(x.value.getContext(), sizes);
  }

  TensorBuilder &builder;
  bool isLifted;
  Window window;
};

/// With nothing to read, every window gives the identity.
Tensor overNothing(TensorBuilder &builder, graph::Combiner combiner, const Tensor &x,
                   const Sizes &sizes, WindowEpilogue epilogue) {
  return builder.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Val identity = identityOf(b, combiner, x.elementType());
    return epilogue ? epilogue(b, b.indices(), identity) : identity;
  });
}

/// `x` behind the part of its padding that varies, since kernels take only a constant one.
Tensor shifted(TensorBuilder &builder, graph::Combiner combiner, const Tensor &x,
               const Window &window) {
  if (window.shifts.empty())
    return x;
  Sizes sizes = x.sizes();
  for (auto [size, shift] : llvm::zip_equal(llvm::drop_begin(sizes, 2), window.shifts))
    size = builder.sizeOf(size.expr() + shift);
  return builder.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Indices at = b.indices();
    Val inside = b.boolean(true);
    for (auto [dim, shift] : llvm::enumerate(window.shifts)) {
      if (!shift.varies())
        continue;
      Index source = at[dim + 2] - b.size(shift);
      inside = inside & b.less(-1, source);
      at[dim + 2] = toIndex(b, max(b.value(source), 0), x.sizes()[dim + 2]);
    }
    Val element = x.read(b, at);
    return select(inside, element, identityOf(b, combiner, x.elementType()));
  });
}

} // namespace

Tensor convolve(TensorBuilder &builder, const Tensor &image, const Tensor &filter,
                const Window &window, int64_t groups, WindowEpilogue epilogue) {
  if (filter.isBounded() && image.elementCount() > 0)
    return reduceWindows(builder, image, filter, window, groups, epilogue);
  Tensor x = shifted(builder, graph::Combiner::Sum, image, window);
  if (x.size(1).extent)
    x = builder.slice(x, 1, 0, filter.dim(1) * groups);
  Sizes sizes = Sizes{x.size(0), filter.size(0)} + window.output;
  if (x.elementCount() == 0 || product(sizes.bounds()) == 0)
    return overNothing(builder, graph::Combiner::Sum, x, sizes, epilogue);
  NhwcLayout layout(builder, window);
  mlir::Value input = layout.operand(x);
  mlir::Value weights = layout.operand(filter);
  return layout.result(x, filter.dim(0), epilogue, [&](auto &shape, auto &, auto &steps, auto end) {
    return builder.graph().conv(input, weights, shape, steps, groups, end);
  });
}

Tensor pool(TensorBuilder &builder, graph::Combiner combiner, const Tensor &image,
            const Window &window, WindowEpilogue epilogue) {
  Tensor x = shifted(builder, combiner, image, window);
  if (x.elementCount() == 0)
    return overNothing(builder, combiner, x, x.sizes().slice(0, 2) + window.output, epilogue);
  NhwcLayout layout(builder, window);
  mlir::Value input = layout.operand(x);
  return layout.result(x, x.size(1), epilogue, [&](auto &shape, auto &taps, auto &steps, auto end) {
    return builder.graph().pool(combiner, input, shape, taps, steps, end);
  });
}

} // namespace castnn::onnx
