// Softmax and its kin. The IR has it along the last axis, which views arrange.
#include "compiler/import/operators/Softmax.h"

#include "dialects/kernel/KernelOps.h"

namespace castnn::onnx {

using graph::Combiner;

Tensor softmax(Node &node, const Tensor &x) {
  graph::SizesAttr length = graph::varyingSizes(x.value.getContext(), x.size(-1).expr());
  return {withSizes(node.graph().softmax(x.value), length), x.dtype, x.extents};
}

Tensor logSoftmax(Node &node, const Tensor &x) {
  int64_t axis = x.rank() - 1;
  Tensor greatest = node.reduceAxes(x, axis, true, Combiner::Max);
  Tensor logSum = node.reduceAxes(
      x, axis, true, Combiner::Sum,
      [&](ElementBuilder &b, Val element, ArrayRef<Index> at) {
        Val power = exp(element - greatest.read(b, replaced(at, axis, 0)));
        power.get().getDefiningOp()->setAttr(kernel::nonPositiveAttrName, b.ir().getUnitAttr());
        return power;
      },
      [](ElementBuilder &, Val sum) { return log(sum); });
  return node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val element = x.read(b);
    Val shifted = element - greatest.read(b);
    return shifted - logSum.read(b);
  });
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
