#include "compiler/import/ml/ClassLabels.h"

namespace castnn::onnx {

static ArrayRef<int64_t> integerLabels(Node &node) {
  return node.integers(node.has("classlabels_ints") ? "classlabels_ints" : "classlabels_int64s");
}

Expected<int64_t> countClasses(Node &node) {
  if (!node.texts("classlabels_strings").empty())
    return makeError("labels that are strings are not supported");
  if (integerLabels(node).empty())
    return makeError("it lists no class labels");
  return std::ssize(integerLabels(node));
}

Expected<Tensor> labelsOf(Node &node, const Tensor &classes) {
  int64_t count = TRY(countClasses(node));
  Tensor labels = node.integerConstant(DType::Int64, count, integerLabels(node));
  return node.map(DType::Int64, classes.sizes(), [&](ElementBuilder &b) {
    return labels.read(b, toIndex(b, classes.read(b), count));
  });
}

} // namespace castnn::onnx
