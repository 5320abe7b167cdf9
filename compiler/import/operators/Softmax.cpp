// Softmax and its kin. The IR has it along the last axis, which views arrange.
#include "compiler/import/operators/Softmax.h"

#include "compiler/expand/LogSoftmax.h"

namespace castnn::onnx {

static Tensor softmaxThen(Node &node, const Tensor &x, Epilogue epilogue) {
  graph::SizesAttr length = graph::varyingSizes(x.value.getContext(), x.size(-1).expr());
  return {withSizes(node.graph().softmax(x.value, epilogue), length), x.dtype, x.extents};
}

Tensor softmax(Node &node, const Tensor &x) { return softmaxThen(node, x, nullptr); }

Tensor logSoftmax(Node &node, const Tensor &x) {
  if (x.elementCount() == 0)
    return x;
  return softmaxThen(node, x, [](ElementBuilder &, Val weight) { return logOfSoftmax(weight); });
}

namespace {

/// Applies `function` with the node's axis last. Before opset 13, all later axes join that one.
template <Tensor (*Function)(Node &, const Tensor &)>
Expected<Results> alongAxis(Node &node) {
  Tensor x = node.input(0);
  int64_t last = x.rank() - 1;
  int64_t axis =
      TRY(node.axis("axis", node.opset() < 13 ? std::min<int64_t>(1, last) : -1, x.rank()));
  if (x.elementCount() == 0)
    return x;
  if (node.opset() >= 13 || axis == last)
    return node.moveAxis(Function(node, node.moveAxis(x, axis, last)), last, axis);
  Tensor rows =
      node.reshape(x, x.sizes().slice(0, axis) + Sizes{node.count(x.sizes().slice(axis))});
  return node.reshape(Function(node, rows), x.sizes());
}

Tensor hardmax(Node &node, const Tensor &x) {
  Tensor first = node.argExtreme(x, x.rank() - 1, /*greatest=*/true, /*last=*/false);
  return node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val position = toInt64(b, b.indices().back());
    return convert(position == first.read(b), x.elementType());
  });
}

constexpr Operator operators[] = {
    {"Hardmax", 1, "F", "axis", alongAxis<hardmax>},
    {"LogSoftmax", 1, "F", "axis", alongAxis<logSoftmax>},
    {"Softmax", 1, "F", "axis", alongAxis<softmax>},
};

} // namespace

ArrayRef<Operator> softmaxOperators() { return operators; }

} // namespace castnn::onnx
