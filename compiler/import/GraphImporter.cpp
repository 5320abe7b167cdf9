// Walks graphs and functions, and hands each node to its operator.
#include "compiler/import/GraphImporter.h"

#include "compiler/import/Operator.h"
#include "compiler/import/control/Branches.h"
#include "compiler/import/onnx/EarlyEnd.h"
#include "compiler/import/onnx/Limits.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace castnn::onnx {

GraphImporter::GraphImporter(const Model &model, StringRef path, BuildState &state)
    : model(model), buildState(state), tensorLoader(path) {
  for (const Function &function : model.functions)
    functions[{qualifiedName(function.domain, function.name), function.overload}] = &function;
}

const Function *GraphImporter::functionOf(const GraphNode &node) const {
  auto found = functions.find({qualifiedName(node.domain, node.opType), node.overload});
  return found == functions.end() ? nullptr : found->second;
}

Expected<int64_t> GraphImporter::opsetOf(const GraphNode &node, const Frame &frame) const {
  bool isDefault = qualifiedName(node.domain, "").empty();
  for (const Opsets *opsets : {frame.opsets, &model.opsets}) {
    auto found = opsets->find(isDefault ? "" : node.domain);
    if (isDefault && found == opsets->end())
      found = opsets->find("ai.onnx");
    if (found == opsets->end())
      continue;
    if (isDefault && found->second < 1)
      return makeError("there is no opset {0}; the first is 1", found->second);
    return found->second;
  }
  if (model.opsets.empty())
    return makeError("the model names no opset");
  // Tools add nodes without naming their domain, and ONNX Runtime then takes its newest version.
  return StringRef(node.domain).starts_with("com.microsoft") ? 1 : newestOpset;
}

Expected<Datum> GraphImporter::lookUp(Scope &scope, StringRef name) {
  if (name.empty())
    return Datum();
  for (Scope *owner = &scope; owner; owner = owner->outer) {
    if (auto known = owner->values.find(name); known != owner->values.end())
      return known->second;
    if (const StoredTensor *weight = owner->weights.lookup(name)) {
      auto load = [&]() -> Expected<Tensor> {
        TensorBuilder builder(buildState, buildState.ir.getUnknownLoc());
        return builder.constant(TRY(tensorLoader.load(*weight)));
      };
      Tensor loaded = TRY(errorAt("weight '" + name + "'", load()));
      return owner->values[name] = loaded;
    }
  }
  return makeError("the graph has no value called '{0}'", name);
}

Error GraphImporter::countNodes(size_t count) {
  nodeCount += static_cast<int64_t>(count);
  if (nodeCount > maxNodes)
    return makeError("with functions inlined and loops unrolled, the model has more than {0} "
                     "nodes, which is the limit",
                     maxNodes);
  return Error::success();
}

Error GraphImporter::countSequenceItems(const Results &results) {
  for (const Datum &result : results)
    if (const auto *sequence = std::get_if<Sequence>(&result))
      sequenceItemCount += std::ssize(sequence->items);
  if (sequenceItemCount > maxSequenceItems)
    return makeError("the model's sequences hold more than {0} tensors in all, which is the limit",
                     maxSequenceItems);
  return Error::success();
}

Expected<Results> GraphImporter::callFunction(const Function &function, const GraphNode &source,
                                              const std::string &name, const Frame &caller,
                                              ArrayRef<Datum> arguments) {
  Frame frame{&function.opsets, {}, name + "/"};
  for (const Attribute &fallback : function.defaults)
    frame.attributes[fallback.name] = &fallback;
  for (const Attribute &given : source.attributes)
    if (const Attribute *value = caller.resolve(given))
      frame.attributes[given.name] = value;
  llvm::SmallVector<Datum> padded(arguments);
  padded.resize(std::max(padded.size(), function.body.inputs.size()));
  Scope scope{frame};
  return call(function.body, scope, padded);
}

Expected<Results> GraphImporter::applyNode(const GraphNode &source, const std::string &name,
                                           Scope &scope, llvm::SmallVector<Datum> operands) {
  if (const Function *function = functionOf(source))
    return callFunction(*function, source, name, scope.frame, operands);
  std::string opName = qualifiedName(source.domain, source.opType);
  if (!findOperator(opName, newestOpset)) {
    metUnsupported = true;
    return makeError("the operator is not supported");
  }
  int64_t opset = TRY(opsetOf(source, scope.frame));
  const Operator &row = *findOperator(opName, opset);
  TRY(checkAttributeNames(row, source));
  auto location = mlir::NameLoc::get(buildState.ir.getStringAttr(name));

  // No operator sees a fork: the node is built once for each side.
  TensorBuilder builder(buildState, location);
  for (Datum &operand : operands)
    operand = decidedSide(builder, operand);
  for (const Datum &operand : operands)
    if (const auto *fork = std::get_if<Fork>(&operand); fork && opName != "Identity")
      return buildCases(builder, fork->condition, [&](bool) -> Expected<Results> {
        TRY(countNodes(1));
        return applyNode(source, name, scope, operands);
      });

  llvm::SaveAndRestore outputs(buildState.symbols.outputNames, ArrayRef(source.outputs));
  Node node(*this, scope, source, location, opset, std::move(operands));
  return applyOperator(row, node);
}

Error GraphImporter::importNode(const GraphNode &source, const std::string &name, Scope &scope) {
  llvm::SmallVector<Datum> operands;
  for (const std::string &input : source.inputs)
    operands.push_back(TRY(lookUp(scope, input)));
  if (inspect)
    TRY(inspect(source, operands));
  Results results = TRY(applyNode(source, name, scope, std::move(operands)));
  TRY(countSequenceItems(results));
  for (auto [index, output] : llvm::enumerate(source.outputs)) {
    if (output.empty())
      continue;
    if (index >= results.size())
      return makeError("output {0} ('{1}') is not supported", index, output);
    scope.values[output] = results[index];
  }
  return Error::success();
}

Expected<Results> GraphImporter::run(const Graph &graph, const Schedule &order, Scope &scope,
                                     ArrayRef<std::string> outputs) {
  TRY(countNodes(std::max<size_t>(order.nodes.size(), 1)));
  for (const StoredTensor &weight : graph.initializers)
    scope.weights[weight.name] = &weight;
  for (size_t number : order.nodes) {
    const GraphNode &node = graph.nodes[number];
    std::string name = nodeName(graph, number);
    if (Error error = importNode(node, scope.frame.prefix + name, scope))
      return errorAt(describeNode(node, name), std::move(error));
  }
  Results results;
  for (const std::string &output : outputs)
    results.push_back(TRY(lookUp(scope, output)));
  return results;
}

Expected<Results> GraphImporter::call(const Graph &graph, Scope &scope, ArrayRef<Datum> arguments) {
  llvm::SaveAndRestore deeper(nesting, nesting + 1);
  if (nesting > maxNesting)
    return makeError("subgraphs and calls are nested more than {0} deep, which is the limit",
                     maxNesting);
  // Inputs past the arguments may be weights, in old models.
  if (arguments.size() > graph.inputs.size())
    return makeError("its graph has {0} inputs, but gets {1}", graph.inputs.size(),
                     arguments.size());
  for (auto [argument, input] : llvm::zip_first(arguments, graph.inputs))
    scope.values[input.name] = argument;
  auto known = schedules.find(&graph);
  std::vector<std::string> outputs = namesOf(graph.outputs);
  if (known == schedules.end())
    known = schedules.emplace(&graph, TRY(schedule(graph, outputs))).first;
  return run(graph, known->second, scope, outputs);
}

std::vector<std::string> GraphImporter::unsupportedOperators(const Schedule &order) const {
  struct Uses {
    std::string firstNode;
    /// The node of the model's own graph that is that one, or holds it.
    const GraphNode *outermost = nullptr;
    int64_t count = 0;
  };
  std::map<std::string, Uses> missing;
  // Each inner graph, with the first node of the model's own graph that leads to it.
  llvm::MapVector<const Graph *, const GraphNode *> inner;
  bool innerGraphsLack = false;
  auto visit = [&](const Graph &graph, size_t number, const GraphNode *outermost) {
    const GraphNode &node = graph.nodes[number];
    std::string opName = qualifiedName(node.domain, node.opType);
    for (const Attribute &attribute : node.attributes)
      if (attribute.graph)
        inner.try_emplace(attribute.graph.get(), outermost);
    if (const Function *function = functionOf(node)) {
      inner.try_emplace(&function->body, outermost);
    } else if (!findOperator(opName, newestOpset)) {
      innerGraphsLack |= &node != outermost;
      if (missing[opName].count++ == 0)
        missing[opName] = {describeNode(node, nodeName(graph, number)), outermost, 1};
    }
  };
  for (size_t number : order.nodes)
    visit(model.graph, number, &model.graph.nodes[number]);
  for (size_t next = 0; next < inner.size(); ++next) {
    const auto [graph, outermost] = inner.begin()[next];
    for (size_t number = 0; number < graph->nodes.size(); ++number)
      visit(*graph, number, outermost);
  }

  auto isSupported = [&](const GraphNode &node) {
    const bool hasGraph =
        llvm::any_of(node.attributes, [](const auto &each) { return each.graph; });
    return !missing.contains(qualifiedName(node.domain, node.opType)) &&
           !(innerGraphsLack && (hasGraph || functionOf(node)));
  };
  std::vector<std::string> messages;
  for (const auto &[opName, uses] : missing)
    messages.push_back(llvm::formatv(
        "{0}: the operator is not supported{1}{2}", uses.firstNode,
        uses.count > 1 ? ", here or in " + std::to_string(uses.count - 1) + " more" : "",
        adviceToEndBefore(model.graph, *uses.outermost, isSupported)));
  return messages;
}

} // namespace castnn::onnx
