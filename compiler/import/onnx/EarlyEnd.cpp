#include "compiler/import/onnx/EarlyEnd.h"

#include "compiler/import/onnx/Inputs.h"
#include "compiler/import/onnx/Schedule.h"
#include "compiler/support/ShellWord.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace castnn::onnx {

std::string adviceToEndBefore(const Graph &graph, const GraphNode &node,
                              function_ref<bool(const GraphNode &)> isSupported) {
  constexpr size_t mostTried = 8;
  const std::vector<const ValueInfo *> inputs = declaredInputs(graph);
  auto isComputedFromInputs = [&](const std::string &value) {
    const std::optional<Schedule> needed = expectedToOptional(schedule(graph, value));
    return needed && !needed->nodes.empty() &&
           all_of(needed->nodes, [&](size_t number) { return isSupported(graph.nodes[number]); }) &&
           any_of(inputs,
                  [&](const ValueInfo *info) { return needed->sources.contains(info->name); });
  };
  SetVector<StringRef> ends;
  for (const std::string &operand : ArrayRef(node.inputs).take_front(mostTried))
    if (isComputedFromInputs(operand))
      ends.insert(operand);

  std::string options;
  for (const StringRef value : ends)
    options += " --output " + shellWord(value);
  return options.empty() ? "" : "; to end the model before it, use" + options;
}

} // namespace castnn::onnx
