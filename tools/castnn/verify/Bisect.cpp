// Finds the node at which a wrong result starts.
#include "tools/castnn/verify/Bisect.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

using llvm::StringRef;

namespace castnn::cli {
namespace {

/// The node's operands, and whatever its subgraphs read.
void appendValuesRead(const onnx::GraphNode &node, std::vector<StringRef> &values) {
  llvm::append_range(values, node.inputs);
  for (const onnx::Attribute &attribute : node.attributes)
    if (attribute.graph)
      for (const onnx::GraphNode &inner : attribute.graph->nodes)
        appendValuesRead(inner, values);
}

class Dependencies {
public:
  explicit Dependencies(const onnx::Graph &graph) {
    for (const onnx::GraphNode &node : graph.nodes)
      for (const std::string &output : node.outputs)
        if (!output.empty())
          producers[output] = &node;
  }

  const onnx::GraphNode *producerOf(StringRef value) const { return producers.lookup(value); }

  /// The computed values that `value` depends on, and itself.
  llvm::StringSet<> upstreamOf(StringRef value) const {
    llvm::StringSet<> found;
    for (std::vector<StringRef> pending = {value}; !pending.empty();) {
      StringRef next = pending.back();
      pending.pop_back();
      if (const onnx::GraphNode *node = producerOf(next); node && found.insert(next).second)
        appendValuesRead(*node, pending);
    }
    return found;
  }

private:
  llvm::StringMap<const onnx::GraphNode *> producers;
};

} // namespace

const onnx::GraphNode *findFirstDifference(const onnx::Graph &graph, StringRef wrongValue,
                                           llvm::function_ref<Verdict(StringRef)> probe) {
  Dependencies dependencies(graph);
  std::vector<StringRef> suspects;
  for (const onnx::GraphNode &node : graph.nodes)
    if (node.opType != "Constant")
      llvm::append_range(suspects, node.outputs);

  auto narrowTo = [&](StringRef value) {
    llvm::StringSet<> upstream = dependencies.upstreamOf(wrongValue = value);
    std::erase_if(suspects, [&](StringRef s) { return s == value || !upstream.contains(s); });
  };
  narrowTo(wrongValue);
  while (!suspects.empty()) {
    StringRef middle = suspects[suspects.size() / 2];
    Verdict verdict = probe(middle);
    if (verdict == Verdict::Differs) {
      narrowTo(middle);
    } else if (verdict == Verdict::Agrees) {
      llvm::StringSet<> cleared = dependencies.upstreamOf(middle);
      std::erase_if(suspects, [&](StringRef s) { return s == middle || cleared.contains(s); });
    } else {
      std::erase(suspects, middle);
    }
  }
  return dependencies.producerOf(wrongValue);
}

} // namespace castnn::cli
