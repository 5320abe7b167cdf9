#include "compiler/import/ml/ClassLabels.h"

#include "compiler/import/operators/Lookup.h"

namespace castnn::onnx {

static Expected<Tensor> listedLabels(Node &node) {
  if (!node.has("classlabels_strings") && !node.has("classlabels_ints") &&
      !node.has("classlabels_int64s"))
    return makeError("it lists no class labels");
  const bool isTree = node.opType() == "TreeEnsembleClassifier";
  return stringsOrIntegers(node, "classlabels_strings",
                           isTree ? "classlabels_int64s" : "classlabels_ints");
}

Expected<int64_t> countClasses(Node &node) { return TRY(listedLabels(node)).dim(0); }

Expected<Tensor> labelsOf(Node &node, const Tensor &classes) {
  Tensor labels = TRY(listedLabels(node));
  return node.map(labels.dtype, classes.sizes(), [&](ElementBuilder &b) {
    return labels.read(b, toIndex(b, classes.read(b), labels.dim(0)));
  });
}

} // namespace castnn::onnx
