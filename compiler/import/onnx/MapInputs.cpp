#include "compiler/import/onnx/MapInputs.h"

#include "compiler/import/onnx/Limits.h"

#include "llvm/ADT/StringSet.h"

using namespace llvm;

namespace castnn::onnx {
namespace {

/// The nodes that read the map `name`; none if it has a use of another kind.
std::vector<GraphNode *> readersOf(StringRef name, Graph &graph) {
  StringSet<> aliases = {name};
  auto isAlias = [&](const std::string &value) { return aliases.contains(value); };
  std::vector<GraphNode *> readers;
  for (GraphNode &node : graph.nodes) {
    if (none_of(node.inputs, isAlias))
      continue;
    const std::string op = qualifiedName(node.domain, node.opType);
    if (op == "Identity")
      aliases.insert_range(node.outputs);
    else if (op == "ai.onnx.ml.DictVectorizer" || op == "ai.onnx.ml.CastMap")
      readers.push_back(&node);
    else
      return {};
  }
  if (any_of(graph.outputs, [&](const ValueInfo &output) { return isAlias(output.name); }))
    return {};
  return readers;
}

/// Room for each key that the readers know, and as many that they do not.
int64_t mostEntries(ArrayRef<GraphNode *> readers) {
  constexpr int64_t least = 1024;
  int64_t known = 0;
  for (const GraphNode *node : readers)
    for (const Attribute &attribute : node->attributes) {
      known = std::max<int64_t>({known, std::ssize(attribute.strings), std::ssize(attribute.ints)});
      if (attribute.name == "max_map" && !attribute.ints.empty())
        known = std::max(known, attribute.ints[0]);
    }
  return std::max(least, 2 * std::min(known, maxElements / 2));
}

} // namespace

void splitMapInputs(Graph &graph) {
  std::vector<ValueInfo> inputs;
  for (ValueInfo &input : graph.inputs) {
    std::vector<GraphNode *> readers;
    if (input.keyType != DType::Undefined)
      readers = readersOf(input.name, graph);
    if (readers.empty()) {
      inputs.push_back(std::move(input));
      continue;
    }
    auto add = [&](const char *suffix, DType dtype) {
      inputs.push_back({.name = input.name + suffix,
                        .dtype = dtype,
                        .shape = std::vector<Dimension>{{.symbol = input.name + ".entries"}},
                        .mapPart = MapPart{input.name, mostEntries(readers)}});
      return inputs.back().name;
    };
    const std::vector<std::string> parts = {add(".keys", input.keyType),
                                            add(".values", input.dtype)};
    for (GraphNode *node : readers)
      node->inputs = parts;
  }
  graph.inputs = std::move(inputs);
}

} // namespace castnn::onnx
