#include "compiler/import/Annotate.h"

#include "dialects/graph/Annotations.h"

using namespace mlir;

namespace castnn::onnx {

static SmallVector<graph::PortAttr> stringPorts(func::FuncOp function) {
  SmallVector<graph::PortAttr> ports;
  for (unsigned number = 0; number < function.getNumArguments(); ++number)
    ports.push_back(graph::inputPort(function, number));
  for (unsigned number = 0; number < function.getNumResults(); ++number)
    ports.push_back(graph::outputPort(function, number));
  llvm::erase_if(ports, [](graph::PortAttr port) {
    return !port || dtypeNumbered(port.getDtype()) != DType::String;
  });
  return ports;
}

Error annotateModule(func::FuncOp function, const Model &model, const StringDictionary &strings,
                     ArrayRef<std::string> outputNames, ArrayRef<Datum> outputs) {
  auto module = function->getParentOfType<ModuleOp>();
  mlir::Builder b(module);
  graph::setMetadata(module, model.metadata);

  // The id of a string that the model does not know lasts for one run.
  const SmallVector<graph::PortAttr> ports = stringPorts(function);
  for (graph::PortAttr port : ports)
    if (port.getState() || graph::decoderOf(function))
      return makeError("'{0}' holds strings, which a session cannot keep; leave out {1}",
                       port.getName().getValue(), port.getState() ? "its --state" : "--kv-cache");
  if (!ports.empty())
    module->setAttr(graph::stringsAttrName, b.getStrArrayAttr(strings.all()));

  NamedAttrList labels, maps;
  for (auto [name, output] : llvm::zip(outputNames, outputs))
    if (const auto *x = std::get_if<Tensor>(&output); x && x->labels)
      labels.set(name, x->labels);
  for (const ValueInfo &input : model.graph.inputs)
    if (input.mapPart)
      maps.set(input.name, b.getStringAttr(input.mapPart->map));
  if (!labels.empty())
    module->setAttr(graph::labelsAttrName, b.getDictionaryAttr(labels));
  if (!maps.empty())
    module->setAttr(graph::mapsAttrName, b.getDictionaryAttr(maps));
  return Error::success();
}

} // namespace castnn::onnx
