#include "compiler/import/onnx/CallerValues.h"

#include "compiler/import/onnx/Schedule.h"
#include "compiler/support/Errors.h"

using namespace llvm;

namespace castnn::onnx {

DType callerValueType(const GraphNode &node, size_t output) {
  const std::string name = qualifiedName(node.domain, node.opType);
  if (name == "StringConcat" || name == "StringNormalizer" || name == "com.microsoft.Tokenizer")
    return DType::String;
  if (name == "StringSplit")
    return output == 0 ? DType::String : DType::Int64;
  if (name == "RegexFullMatch")
    return DType::Bool;
  for (const Attribute &attribute : node.attributes) {
    if (name == "Cast" && attribute.name == "to" && attribute.ints.size() == 1)
      return dtypeNumbered(attribute.ints[0]);
    if (attribute.name == "cast_to" && is_contained(attribute.strings, "TO_STRING"))
      return DType::String;
    if (attribute.name == "cast_to" && is_contained(attribute.strings, "TO_INT64"))
      return DType::Int64;
  }
  return name == "ai.onnx.ml.CastMap" ? DType::Float : DType::Undefined;
}

static bool hasSymbol(const ValueInfo &input, StringRef symbol) {
  return input.shape &&
         any_of(*input.shape, [&](const Dimension &size) { return size.symbol == symbol; });
}

Error takeCallerValues(Graph &graph, ImportOptions &options) {
  SmallVector<std::pair<std::string *, DType>> given;
  for (GraphNode &node : graph.nodes)
    for (auto [number, name] : enumerate(node.outputs))
      if (!name.empty() && options.shapes.contains(name))
        if (DType dtype = callerValueType(node, number); dtype != DType::Undefined)
          given.emplace_back(&name, dtype);
  if (given.empty())
    return Error::success();

  const std::vector<std::string> outputs =
      options.outputs.empty() ? namesOf(graph.outputs) : options.outputs;
  const Schedule whole = TRY(schedule(graph, outputs));
  std::vector<ValueInfo> candidates = std::move(graph.inputs);
  for (auto [name, dtype] : given)
    candidates.push_back({.name = std::exchange(*name, ""), .dtype = dtype});
  const Schedule rest = TRY(schedule(graph, outputs));

  graph.inputs.clear();
  for (const ValueInfo &input : candidates) {
    if (rest.sources.contains(input.name) || !whole.sources.contains(input.name)) {
      graph.inputs.push_back(input);
    } else {
      options.shapes.erase(input.name);
      options.consts.erase(input.name);
    }
  }
  std::erase_if(options.dims, [&](const auto &dim) {
    auto hasIt = [&](const ValueInfo &input) { return hasSymbol(input, dim.first); };
    return any_of(candidates, hasIt) && none_of(graph.inputs, hasIt);
  });
  return Error::success();
}

} // namespace castnn::onnx
