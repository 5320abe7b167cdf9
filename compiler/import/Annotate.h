// Writes what dialects/graph/Annotations.h describes.
#pragma once

#include "compiler/import/onnx/Model.h"
#include "compiler/import/tensors/Datum.h"
#include "compiler/import/tensors/StringDictionary.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::onnx {

/// Gives the module of a finished `function` the model's metadata, strings, labels and maps.
Error annotateModule(mlir::func::FuncOp function, const Model &model,
                     const StringDictionary &strings, ArrayRef<std::string> outputNames,
                     ArrayRef<Datum> outputs);

} // namespace castnn::onnx
