// Opens a model file and picks its reader.
#include "compiler/import/onnx/Model.h"
#include "compiler/support/Errors.h"

using namespace llvm;

namespace castnn::onnx {

/// Explains the files that people most often have in place of a model.
static Error checkContents(StringRef contents) {
  if (contents.empty())
    return makeError("the file is empty");
  if (contents.starts_with("version https://git-lfs"))
    return makeError("this is a Git LFS pointer, not a model; fetch the model with `git lfs pull`");
  if (contents.starts_with("PK\3\4"))
    return makeError("this is a zip archive, such as a PyTorch checkpoint; export it to ONNX");
  StringRef start = contents.take_front(256).ltrim();
  if (start.starts_with_insensitive("<!doctype") || start.starts_with_insensitive("<html"))
    return makeError("this is a web page, not a model; download the raw file");
  return Error::success();
}

Expected<Model> readModel(StringRef path) {
  Bytes file = TRY(errorAt("cannot read the file", Bytes::ofFile(path)));
  TRY(checkContents(file.data));
  bool isText = path.ends_with_insensitive(".onnxtxt") || path.ends_with_insensitive(".onnxtext");
  Model model = TRY(isText ? parseModel(file.data) : decodeModel(file));
  if (model.graph.outputs.empty())
    return makeError("the file holds no graph with outputs; it is cut short, or no ONNX model");
  if (model.opsets.empty())
    return makeError("the model names no opset; the file may be cut short");
  return model;
}

} // namespace castnn::onnx
