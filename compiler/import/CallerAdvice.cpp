#include "compiler/import/CallerAdvice.h"

#include "compiler/import/onnx/CallerValues.h"
#include "compiler/import/onnx/Schedule.h"
#include "compiler/support/ShellWord.h"

#include "llvm/ADT/StringExtras.h"

namespace castnn::onnx {

Error refuseCallerValues(const Graph &graph, ArrayRef<std::string> outputs,
                         ArrayRef<CallerValue> values) {
  if (values.empty())
    return Error::success();
  llvm::DenseMap<const GraphNode *, size_t> numbers;
  for (auto [number, node] : llvm::enumerate(graph.nodes))
    numbers[&node] = number;
  Graph cut = graph;
  for (const CallerValue &value : values) {
    const GraphNode &node = *value.node;
    if (!numbers.contains(&node) || callerValueType(node, value.output) == DType::Undefined)
      return makeError(
          "{0}: it {1}, which a bundle cannot; do that in your program, and export the "
          "model without it",
          describeNode(node, node.name.empty() ? node.opType : node.name), value.reason);
    cut.nodes[numbers[&node]].outputs[value.output].clear();
  }

  // One that only leads to another, as lower case leads to tokens, is no input.
  const Schedule rest = TRY(schedule(cut, outputs));
  const CallerValue *first = nullptr;
  std::vector<std::string> names, options;
  for (const CallerValue &value : values) {
    const std::string &name = value.node->outputs[value.output];
    if (!rest.sources.contains(name) || llvm::is_contained(names, name))
      continue;
    first = first ? first : &value;
    names.push_back(name);
    options.push_back("--shape " + shellWord(name + "=" + value.shape));
  }
  assert(first && "a node is imported only if an output needs it");
  return makeError(
      "{0}: it {1}, which a bundle cannot; compute '{2}' in your program, and make {3} "
      "with {4}",
      describeNode(*first->node, nodeName(graph, numbers[first->node])), first->reason,
      llvm::join(names, "', '"), names.size() == 1 ? "it an input" : "them inputs",
      llvm::join(options, " "));
}

} // namespace castnn::onnx
