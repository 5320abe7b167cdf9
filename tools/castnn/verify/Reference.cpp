// Runs a model in the compiler's own evaluator: as imported, with no fusion and no generated code.
#include "tools/castnn/verify/Reference.h"

#include "compiler/evaluate/Evaluator.h"
#include "compiler/import/onnx/Errors.h"
#include "dialects/graph/PackedShape.h"
#include "tools/castnn/Terminal.h"
#include "tools/pipeline/Pipeline.h"

using namespace mlir;

namespace castnn::cli {

static std::vector<onnx::TensorData> collectOutputs(func::FuncOp model,
                                                    ArrayRef<HostTensor> results) {
  std::vector<onnx::TensorData> outputs;
  for (auto [number, result] : llvm::enumerate(results)) {
    if (auto owner = model.getResultAttrOfType<IntegerAttr>(number, graph::extentsOfAttrName)) {
      outputs[owner.getInt()].shape = result.integers();
      continue;
    }
    auto dtype = model.getResultAttrOfType<IntegerAttr>(number, graph::dtypeAttrName);
    auto packed = model.getResultAttrOfType<DenseI64ArrayAttr>(number, graph::packedShapeAttrName);
    outputs.push_back({onnx::dtypeNumbered(dtype.getInt()),
                       Shape(packed ? packed.asArrayRef() : result.shape()),
                       onnx::Bytes::own({result.bytes().begin(), result.bytes().end()})});
  }
  return outputs;
}

llvm::Expected<std::vector<onnx::TensorData>>
evaluateModel(StringRef path, const ImportOptions &options, ArrayRef<onnx::TensorData> inputs) {
  showProgress("Evaluating the reference");
  std::string problems;
  CompilerContext context(path.str(), [&](Message kind, StringRef text) {
    if (kind == Message::Error)
      problems += (text + "\n").str();
  });
  OwningOpRef<ModuleOp> module = importModel(path, options, context);
  if (!module)
    return llvm::createStringError(problems);

  func::FuncOp model = *module->getOps<func::FuncOp>().begin();
  std::vector<HostTensor> arguments;
  for (auto [argument, input] : llvm::zip_equal(model.getArguments(), inputs)) {
    RankedTensorType type = graph::typeOf(argument);
    if (graph::tensorBytes(type) != std::ssize(input.bytes.data))
      return onnx::makeError("an input of shape {0} does not fit", onnx::toString(input.shape));
    arguments.push_back(HostTensor::copyOf(type, input.bytes.data.data()));
  }
  return collectOutputs(model, TRY(runModel(model, arguments)));
}

} // namespace castnn::cli
