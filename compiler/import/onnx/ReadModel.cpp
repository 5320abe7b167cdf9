// Opens a model file and picks its reader.
#include "compiler/import/onnx/ForeignFiles.h"
#include "compiler/import/onnx/MapInputs.h"
#include "compiler/import/onnx/Model.h"
#include "compiler/support/Errors.h"

using namespace llvm;

namespace castnn::onnx {

static Expected<Model> readContents(const Bytes &file, bool isText) {
  if (file.data.empty())
    return makeError("the file is empty");
  Model model = TRY(isText ? parseModel(file.data) : decodeModel(file));
  if (model.graph.outputs.empty())
    return makeError("the file holds no graph with outputs; it is cut short, or no ONNX model");
  if (model.opsets.empty())
    return makeError("the model names no opset; the file may be cut short");
  splitMapInputs(model.graph);
  return model;
}

Expected<Model> readModel(StringRef path) {
  Bytes file = TRY(errorAt("cannot read the file", Bytes::ofFile(path)));
  bool isText = path.ends_with_insensitive(".onnxtxt") || path.ends_with_insensitive(".onnxtext");
  Expected<Model> model = readContents(file, isText);
  if (model)
    return model;
  return explainUnreadModel(file.data, isText, model.takeError());
}

} // namespace castnn::onnx
