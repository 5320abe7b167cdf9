#include "compiler/import/StringOperands.h"

#include "llvm/ADT/StringExtras.h"

namespace castnn::onnx {

static bool takesStrings(StringRef name) {
  static constexpr llvm::StringLiteral names =
      "Cast CastLike CenterCropPad Compress Concat DepthToSpace Equal Expand Flatten Gather "
      "GatherElements GatherND Identity If Loop OneHot Optional OptionalGetElement "
      "OptionalHasElement Pad RegexFullMatch Reshape ReverseSequence Scan Scatter ScatterElements "
      "ScatterND SequenceConstruct SequenceInsert SequenceMap Shape Size Slice SpaceToDepth Split "
      "SplitToSequence Squeeze StringConcat StringNormalizer StringSplit TensorScatter "
      "TfIdfVectorizer Tile Transpose Trilu Unique Unsqueeze Where "
      "ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.CastMap ai.onnx.ml.CategoryMapper "
      "ai.onnx.ml.DictVectorizer ai.onnx.ml.LabelEncoder ai.onnx.ml.OneHotEncoder "
      "com.microsoft.Tokenizer";
  return llvm::is_contained(llvm::split(names, ' '), name);
}

Error checkStringOperands(StringRef name, Node &node) {
  for (auto [index, x] : llvm::enumerate(node.inputs())) {
    if (x.dtype != DType::String)
      continue;
    if (!takesStrings(name))
      return makeError("input {0} is {1}, but the operator takes no strings", index, x.str());
    if (name.starts_with("Scatter") && node.text("reduction", "none") != "none")
      return makeError("strings have no reduction");
    if (name == "Unique" && node.flag("sorted", true))
      return makeError("castnn does not sort strings; set the attribute 'sorted' to 0");
  }
  return Error::success();
}

} // namespace castnn::onnx
