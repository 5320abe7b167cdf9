// Runs a model in the compiler's own evaluator: as imported, with no fusion and no generated code.
#include "tools/castnn/verify/Reference.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/memory/MemoryPasses.h"
#include "compiler/support/Errors.h"
#include "compiler/support/JsonFile.h"
#include "dialects/graph/Annotations.h"
#include "dialects/graph/GraphOps.h"
#include "dialects/graph/PortParts.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/execute/StringIds.h"

#include <malloc.h>

using namespace mlir;

namespace castnn::cli {

std::vector<onnx::TensorData> collectOutputs(func::FuncOp model, ArrayRef<ModelOutput> results) {
  std::vector<onnx::TensorData> outputs;
  for (auto [number, result] : llvm::enumerate(results)) {
    if (graph::outputState(model, number))
      continue;
    const ArrayRef<char> bytes = result.elements.bytes();
    outputs.push_back({onnx::dtypeNumbered(graph::outputPort(model, number).getDtype()),
                       result.shape, onnx::Bytes::own({bytes.begin(), bytes.end()})});
  }
  return outputs;
}

llvm::Expected<onnx::TensorData> inputNamed(const NamedTensors &inputs, StringRef name) {
  const auto found = inputs.find(name.str());
  if (found == inputs.end())
    return makeError("input '{0}' has no value", name);
  return found->second;
}

bool hasUnboundedLoop(StringRef path, const ImportOptions &options) {
  CompilerContext context(path.str(), [](Message, StringRef) {});
  OwningOpRef<ModuleOp> module = importModel(path, options, context);
  auto stopIfUnbounded = [](graph::LoopOp loop) {
    return loop.getTrips() >= onnx::maxElements ? WalkResult::interrupt() : WalkResult::advance();
  };
  return module && module->walk(stopIfUnbounded).wasInterrupted();
}

/// Fresh pages for each large tensor would take a third of an evaluation's time.
static void reuseFreedMemory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
#endif
}

ReferenceImporter::ReferenceImporter(StringRef path)
    : context(path.str(), [this](Message kind, StringRef text) {
        if (kind == Message::Error)
          problems += (text + "\n").str();
      }) {
  reuseFreedMemory();
}

llvm::Expected<func::FuncOp> ReferenceImporter::import(const ImportOptions &options,
                                                       Roughening roughening) {
  showProgress("Evaluating the reference");
  modules.push_back(importModel(context.modelPath, options, context));
  if (!modules.back())
    return llvm::createStringError(problems);
  func::FuncOp model = *modules.back()->getOps<func::FuncOp>().begin();
  roughen(model, roughening);
  // Boxes keep the work to the sizes of the run.
  if (graph::hasVaryingSizes(model)) {
    expandPlainOps(model);
    inferBoxes(model);
  }
  return model;
}

llvm::Expected<std::vector<Composite>> evaluateModel(StringRef path, const ImportOptions &options,
                                                     const NamedTensors &inputs,
                                                     Roughening roughening) {
  ReferenceImporter importer(path);
  func::FuncOp model = TRY(importer.import(options, roughening));
  StringIds ids(graph::knownStrings(model->getParentOfType<ModuleOp>()));
  std::vector<HostTensor> arguments;
  for (BlockArgument argument : model.getArguments()) {
    auto name = graph::inputPort(model, argument.getArgNumber()).getName();
    const onnx::TensorData input =
        ids.encode(TRY(inputNamed(inputs, *jsonText(name).getAsString())));
    RankedTensorType type = graph::typeOf(argument);
    if (graph::tensorBytes(type) != std::ssize(input.bytes.data))
      return makeError("an input of shape {0} does not fit", onnx::toString(input.shape));
    arguments.push_back(HostTensor::copyOf(type, input.bytes.data.data()));
  }
  std::vector<TensorInfo> ports(model.getNumResults());
  for (auto [number, port] : llvm::enumerate(ports))
    port.part = graph::partOf(model->getParentOfType<ModuleOp>(), graph::outputPartsAttrName,
                              graph::outputPort(model, number).getName());
  std::vector<Composite> outputs =
      gatherOutputs(ports, collectOutputs(model, TRY(runModel(model, arguments))));
  for (Composite &output : outputs)
    for (onnx::TensorData &tensor : output.tensors)
      tensor = ids.decode(tensor);
  return outputs;
}

} // namespace castnn::cli
