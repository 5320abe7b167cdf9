// Runs a model in the compiler's own evaluator: as imported, with no fusion and no generated code.
#include "tools/castnn/verify/Reference.h"

#include "compiler/evaluate/Evaluator.h"
#include "compiler/import/onnx/Errors.h"
#include "compiler/support/JsonFile.h"
#include "dialects/graph/GraphOps.h"
#include "tools/castnn/Terminal.h"
#include "tools/pipeline/Pipeline.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SetVector.h"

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

/// If `use` is of a float, makes it one of that float without its last bits.
static void dropLastBits(OpOperand &use, unsigned count) {
  auto type = dyn_cast<FloatType>(use.get().getType());
  if (!type || type.getWidth() < 16)
    return;
  ImplicitLocOpBuilder ir(use.getOwner()->getLoc(), use.getOwner());
  const Type integer = ir.getIntegerType(type.getWidth());
  const int64_t kept = -(int64_t{1} << (type.getWidth() == 16 ? 1 : count));
  const Value bits = arith::BitcastOp::create(ir, integer, use.get());
  const Value mask = arith::ConstantOp::create(ir, ir.getIntegerAttr(integer, kept));
  use.set(arith::BitcastOp::create(ir, type, arith::AndIOp::create(ir, bits, mask)));
}

/// Shortens each element as it is stored and as it is read. The latter covers inputs and weights,
/// which must still equal their own maximum, as in ArgMax.
static void shortenFloats(func::FuncOp model, unsigned droppedBits) {
  llvm::SetVector<OpOperand *> uses;
  model.walk(
      [&](graph::ReadOp read) { uses.insert_range(llvm::make_pointer_range(read->getUses())); });
  model.walk([&](graph::ProducerOp op) {
    uses.insert(&op.getElementRegion().front().getTerminator()->getOpOperand(0));
  });
  for (OpOperand *use : uses)
    dropLastBits(*use, droppedBits);
}

llvm::Expected<onnx::TensorData> inputNamed(const NamedTensors &inputs, StringRef name) {
  const auto found = inputs.find(name.str());
  if (found == inputs.end())
    return onnx::makeError("input '{0}' has no value", name);
  return found->second;
}

llvm::Expected<std::vector<onnx::TensorData>> evaluateModel(StringRef path,
                                                            const ImportOptions &options,
                                                            const NamedTensors &inputs,
                                                            unsigned droppedBits) {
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
  if (droppedBits > 0)
    shortenFloats(model, droppedBits);
  std::vector<HostTensor> arguments;
  for (BlockArgument argument : model.getArguments()) {
    auto name = model.getArgAttrOfType<StringAttr>(argument.getArgNumber(), graph::nameAttrName);
    const onnx::TensorData input = TRY(inputNamed(inputs, *jsonText(name).getAsString()));
    RankedTensorType type = graph::typeOf(argument);
    if (graph::tensorBytes(type) != std::ssize(input.bytes.data))
      return onnx::makeError("an input of shape {0} does not fit", onnx::toString(input.shape));
    arguments.push_back(HostTensor::copyOf(type, input.bytes.data.data()));
  }
  return collectOutputs(model, TRY(runModel(model, arguments)));
}

} // namespace castnn::cli
