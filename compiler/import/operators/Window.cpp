// Works out a window's geometry, and wraps the channels-last (NHWC) ops in views.
#include "compiler/import/operators/Window.h"

#include "compiler/import/onnx/Limits.h"

namespace castnn::onnx {

Expected<Window> readWindowAttributes(Node &node, ArrayRef<int64_t> taps) {
  int64_t rank = std::ssize(taps);
  Window window{Shape(taps)};
  window.strides = TRY(node.sizes("strides", rank, 1));
  window.dilations = TRY(node.sizes("dilations", rank, 1));
  Shape pads = TRY(node.sizes("pads", 2 * rank, 0));
  window.padsBefore.assign(pads.begin(), pads.begin() + rank);
  window.padsAfter.assign(pads.begin() + rank, pads.end());
  for (int64_t dim = 0; dim < rank; ++dim)
    if (taps[dim] < 1 || window.span(dim) > maxElements)
      return makeError("the kernel {0} is empty or too large", toString(taps));
  if (ArrayRef<int64_t> declared = node.integers("kernel_shape");
      !declared.empty() && declared != taps)
    return makeError("'kernel_shape' is {0}, but the weights have {1}", toString(declared),
                     toString(taps));
  return window;
}

Expected<Window> readWindow(Node &node, const Tensor &x, ArrayRef<int64_t> taps) {
  Window window = TRY(readWindowAttributes(node, taps));
  StringRef padding = TRY(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  for (int64_t dim = 0; dim < window.rank(); ++dim) {
    int64_t size = x.dim(dim + 2);
    int64_t stride = window.strides[dim];
    int64_t &before = window.padsBefore[dim];
    int64_t &after = window.padsAfter[dim];
    if (padding.starts_with("SAME")) {
      int64_t positions = ceilDiv(size, stride);
      int64_t total = std::max<int64_t>((positions - 1) * stride + window.span(dim) - size, 0);
      before = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
      after = total - before;
      window.output.push_back(positions);
      continue;
    }
    if (padding == "VALID")
      before = after = 0;
    int64_t room = before + size + after - window.span(dim);
    int64_t positions = floorDiv(room, stride) + 1;
    // A last window may hang over the end, but must not start in the padding.
    if (node.flag("ceil_mode")) {
      positions = ceilDiv(room, stride) + 1;
      positions -= (positions - 1) * stride >= before + size ? 1 : 0;
    }
    if (positions < (size == 0 ? 0 : 1))
      return makeError("the window {0} does not fit the input {1}", toString(taps), x.str());
    window.output.push_back(positions);
  }
  TRY(checkShape(window.output));
  return window;
}

Expected<Window> readConvWindow(Node &node, const Tensor &x, const Tensor &filter, int64_t groups) {
  TRY(expectRankAtLeast(x, "the input", 3));
  TRY(expectRank(filter, "the weights", x.rank()));
  if (filter.dim(1) * groups != x.dim(1) || filter.dim(0) % groups != 0)
    return makeError("the weights {0} do not match the input {1} with group = {2}", filter.str(),
                     x.str(), groups);
  Window window = TRY(readWindow(node, x, filter.shape().drop_front(2)));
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
    for (Shape *ones : {&window.taps, &window.strides, &window.dilations, &window.output})
      ones->insert(ones->begin(), 1);
    window.padsBefore.insert(window.padsBefore.begin(), 0);
  }

  mlir::Value operand(const Tensor &x) {
    Tensor moved = builder.moveAxis(x, 1, x.rank() - 1);
    return (isLifted ? builder.unsqueeze(moved, 1) : moved).value;
  }

  /// `build` makes the op from its shape, its window and its epilogue.
  Tensor
  result(const Tensor &x, int64_t channels, WindowEpilogue epilogue,
         function_ref<mlir::Value(const Shape &, const Shape &, const WindowSteps &, Epilogue)>
             build) {
    auto finish = [&](ElementBuilder &b, Val computed) {
      ArrayRef<Index> at = b.indices();
      Indices original =
          joined({at.front(), at.back()}, at.drop_front(isLifted ? 2 : 1).drop_back());
      return epilogue ? epilogue(b, original, computed) : computed;
    };
    Shape shape = (Sizes{x.dim(0)} + window.output + Sizes{channels}).bounds();
    WindowSteps steps{window.strides, window.dilations, window.padsBefore};
    Tensor y{build(shape, window.taps, steps, finish), x.dtype};
    return builder.moveAxis(isLifted ? builder.pick(y, 1, 0) : y, x.rank() - 1, 1);
  }

private:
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

} // namespace

Tensor convolve(TensorBuilder &builder, const Tensor &x, const Tensor &filter, const Window &window,
                int64_t groups, WindowEpilogue epilogue) {
  Sizes sizes = Sizes{x.dim(0), filter.dim(0)} + window.output;
  if (x.elementCount() == 0 || product(sizes.bounds()) == 0)
    return overNothing(builder, graph::Combiner::Sum, x, sizes, epilogue);
  NhwcLayout layout(builder, window);
  mlir::Value input = layout.operand(x);
  mlir::Value weights = layout.operand(filter);
  return layout.result(x, filter.dim(0), epilogue, [&](auto &shape, auto &, auto &steps, auto end) {
    return builder.graph().conv(input, weights, shape, steps, groups, end);
  });
}

Tensor pool(TensorBuilder &builder, graph::Combiner combiner, const Tensor &x, const Window &window,
            WindowEpilogue epilogue) {
  if (x.elementCount() == 0)
    return overNothing(builder, combiner, x, x.sizes().slice(0, 2) + window.output, epilogue);
  NhwcLayout layout(builder, window);
  mlir::Value input = layout.operand(x);
  return layout.result(x, x.dim(1), epilogue, [&](auto &shape, auto &taps, auto &steps, auto end) {
    return builder.graph().pool(combiner, input, shape, taps, steps, end);
  });
}

} // namespace castnn::onnx
