// A depth-first walk from the outputs, with a stack of its own because models are deep.
#include "compiler/import/onnx/Schedule.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

using namespace llvm;

namespace castnn::onnx {

/// The names that `node` uses, with those that its subgraphs take from outside.
static std::vector<StringRef> usedNames(const GraphNode &node) {
  std::vector<StringRef> names(node.inputs.begin(), node.inputs.end());
  for (const Attribute &attribute : node.attributes) {
    if (!attribute.graph)
      continue;
    StringSet<> own;
    std::vector<StringRef> used;
    for (const ValueInfo &input : attribute.graph->inputs)
      own.insert(input.name);
    for (const StoredTensor &weight : attribute.graph->initializers)
      own.insert(weight.name);
    for (const GraphNode &inner : attribute.graph->nodes) {
      own.insert_range(inner.outputs);
      append_range(used, usedNames(inner));
    }
    for (const ValueInfo &output : attribute.graph->outputs)
      used.emplace_back(output.name);
    copy_if(used, std::back_inserter(names), [&](StringRef name) { return !own.contains(name); });
  }
  return names;
}

Expected<Schedule> schedule(const Graph &graph, ArrayRef<std::string> outputs) {
  auto describe = [&](size_t node) {
    return describeNode(graph.nodes[node], nodeName(graph, node));
  };
  StringMap<size_t> producers;
  for (auto [number, node] : enumerate(graph.nodes)) {
    for (const std::string &name : node.outputs) {
      if (name.empty())
        continue;
      // Joined graphs may repeat a constant, as they may a weight, and the last one counts.
      auto [known, isNew] = producers.try_emplace(name, number);
      if (!isNew && (node.opType != "Constant" || graph.nodes[known->second].opType != "Constant"))
        return makeError("{0}: '{1}' is already an output of {2}", describe(number), name,
                         describe(known->second));
      known->second = number;
    }
  }

  Schedule result;
  enum class Mark : uint8_t { Unseen, Open, Done };
  std::vector<Mark> marks(graph.nodes.size());
  struct Visit {
    size_t node;
    std::vector<StringRef> pending;
  };
  std::vector<Visit> stack = {{graph.nodes.size(), {outputs.begin(), outputs.end()}}};
  bool isSorted = true;
  while (stack.size() > 1 || !stack.back().pending.empty()) {
    Visit &visit = stack.back();
    if (visit.pending.empty()) {
      marks[visit.node] = Mark::Done;
      result.nodes.push_back(visit.node);
      stack.pop_back();
      continue;
    }
    StringRef name = visit.pending.back();
    visit.pending.pop_back();
    auto found = producers.find(name);
    if (found == producers.end()) {
      result.sources.insert(name);
      continue;
    }
    size_t producer = found->second;
    isSorted &= producer < visit.node;
    if (marks[producer] == Mark::Open)
      return makeError("{0}: the graph has a cycle, through '{1}'", describe(producer), name);
    if (marks[producer] == Mark::Unseen) {
      marks[producer] = Mark::Open;
      stack.push_back({producer, usedNames(graph.nodes[producer])});
    }
  }
  if (isSorted)
    sort(result.nodes);
  return result;
}

std::vector<std::string> namesOf(ArrayRef<ValueInfo> values) {
  std::vector<std::string> names;
  for (const ValueInfo &value : values)
    names.push_back(value.name);
  return names;
}

std::string nodeName(const Graph &graph, size_t number) {
  const GraphNode &node = graph.nodes[number];
  return node.name.empty() ? node.opType + "_" + std::to_string(number) : node.name;
}

std::string describeNode(const GraphNode &node, StringRef name) {
  return formatv("node '{0}' ({1})", name, qualifiedName(node.domain, node.opType));
}

} // namespace castnn::onnx
