// What an ONNX file says about itself, before anything is compiled.
#include "tools/castnn/common/ModelSummary.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

namespace castnn::cli {
namespace {

struct Walker {
  void visit(const onnx::StoredTensor &tensor) {
    if (auto location = tensor.external.find("location"); location != tensor.external.end()) {
      llvm::SmallString<256> path(folder);
      llvm::sys::path::append(path, location->second);
      summary.sideFiles.emplace(path);
    }
    if (tensor.sparseIndices)
      visit(*tensor.sparseIndices);
  }

  void visit(const onnx::Graph &graph, std::set<std::string> &values) {
    for (const onnx::ValueInfo &input : graph.inputs)
      values.insert(input.name);
    for (const onnx::StoredTensor &tensor : graph.initializers) {
      values.insert(tensor.name);
      visit(tensor);
    }
    for (const onnx::GraphNode &node : graph.nodes) {
      values.insert(node.outputs.begin(), node.outputs.end());
      ++summary.operators[onnx::qualifiedName(node.domain, node.opType)];
      for (const onnx::Attribute &attribute : node.attributes) {
        if (attribute.name == "accuracy_level" && attribute.ints == std::vector<int64_t>{4})
          summary.allowsInt8Activations = true;
        if (attribute.tensor)
          visit(*attribute.tensor);
        if (attribute.graph)
          visit(*attribute.graph, summary.innerValues);
      }
    }
  }

  llvm::StringRef folder;
  ModelSummary &summary;
};

} // namespace

llvm::Expected<ModelSummary> summarizeModel(llvm::StringRef path) {
  onnx::Model model = TRY(errorAt(path, onnx::readModel(path)));
  ModelSummary summary{.outputs = model.graph.outputs};
  llvm::StringSet<> weights;
  for (const onnx::StoredTensor &tensor : model.graph.initializers)
    weights.insert(tensor.name);
  llvm::copy_if(model.graph.inputs, std::back_inserter(summary.inputs),
                [&](const onnx::ValueInfo &input) { return !weights.contains(input.name); });

  Walker walker{llvm::sys::path::parent_path(path), summary};
  walker.visit(model.graph, summary.values);
  for (const onnx::Function &function : model.functions)
    walker.visit(function.body, summary.innerValues);
  return summary;
}

std::string describeDimension(const onnx::Dimension &dimension) {
  if (dimension.size >= 0)
    return std::to_string(dimension.size);
  return dimension.symbol.empty() ? "?" : dimension.symbol;
}

std::string describeValue(const onnx::ValueInfo &value) {
  std::string sizes =
      value.shape ? llvm::join(llvm::map_range(*value.shape, describeDimension), ", ") : "...";
  std::string text = (onnx::nameOf(value.dtype) + "[" + sizes + "]").str();
  if (value.isSequence)
    text = "seq(" + text + ")";
  return value.isOptional ? "optional(" + text + ")" : text;
}

} // namespace castnn::cli
