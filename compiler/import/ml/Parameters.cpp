#include "compiler/import/ml/Parameters.h"

namespace castnn::onnx {

Expected<Tensor> featureRows(Node &node, DType dtype) {
  Tensor x = node.input(0);
  if (x.rank() != 1 && x.rank() != 2)
    return makeError("the input must have rank 1 or 2, but is {0}", x.str());
  return node.cast(x.rank() == 1 ? node.unsqueeze(x, 0) : x, dtype);
}

Expected<Reals> elementsOf(Node &node, StringRef name) {
  if (!node.has(name))
    return Reals();
  // `Node::evaluate` is for shapes, and has a limit that a large forest passes.
  Tensor elements = TRY(node.tensor(name));
  return Reals(TRY(Evaluator().evaluate(elements.value)).floats());
}

Expected<Reals> realsOf(Node &node, StringRef name) {
  std::string tensorName = (name + "_as_tensor").str();
  Reals precise = TRY(elementsOf(node, tensorName));
  ArrayRef<float> floats = node.reals(name);
  if (floats.empty())
    return precise;
  if (!precise.empty())
    return makeError("it has both '{0}' and '{1}', but may have only one", name, tensorName);
  return Reals(floats.begin(), floats.end());
}

Error expectCount(StringRef name, size_t given, int64_t count) {
  if (static_cast<int64_t>(given) != count)
    return makeError("'{0}' has {1} values, but needs {2}", name, given, count);
  return Error::success();
}

Expected<Reals> realsOf(Node &node, StringRef name, int64_t count) {
  Reals values = TRY(realsOf(node, name));
  TRY(expectCount(name, values.size(), count));
  return values;
}

Expected<Tensor> linearScores(Node &node, const Tensor &rows, ArrayRef<double> weights,
                              ArrayRef<double> intercepts) {
  int64_t targets = std::ssize(intercepts);
  int64_t features = std::ssize(weights) / targets;
  if (features == 0 || std::ssize(weights) % targets != 0)
    return makeError("'coefficients' has {0} values, which are not {1} equal rows", weights.size(),
                     targets);
  Tensor x = TRY(node.conform(rows, "the input", {rows.size(0), features}));
  Tensor matrix = node.floatConstant(x.dtype, {targets, features}, weights);
  Tensor bias = node.floatConstant(x.dtype, targets, intercepts);
  return node.matmul(x, node.transpose(matrix, {1, 0}),
                     [&](ElementBuilder &b, Val sum) { return sum + bias.read(b); });
}

} // namespace castnn::onnx
