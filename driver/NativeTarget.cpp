#include "driver/NativeTarget.h"

#include "compiler/import/onnx/Model.h"
#include "runtime/castnn_cpu_features.h"
#include "targets/cpu/isa/CpuDescription.h"

#include "llvm/Support/FileSystem.h"

namespace castnn {

/// A model that only dequantises has compressed weights, and computes in fp32.
static bool quantizesActivations(const onnx::Graph &graph) {
  return llvm::any_of(graph.nodes, [](const onnx::GraphNode &node) {
    llvm::StringRef type = node.opType;
    return (type.contains("Quantize") && type != "GatherBlockQuantized") ||
           type.contains("Integer") || type.starts_with("QLinear") || type == "QGemm" ||
           llvm::any_of(node.attributes, [](const onnx::Attribute &attribute) {
             return attribute.graph && quantizesActivations(*attribute.graph);
           });
  });
}

static bool isQuantized(const NamedModel &named) {
  // The importer says what is wrong with a file, and a pipe can be read only once.
  if (!llvm::sys::fs::is_regular_file(named.path))
    return false;
  std::optional<onnx::Model> model = llvm::expectedToOptional(onnx::readModel(named.path));
  return model && (quantizesActivations(model->graph) ||
                   llvm::any_of(model->functions, [](const onnx::Function &function) {
                     return quantizesActivations(function.body);
                   }));
}

bool nativeMeansAmx(const CompileOptions &options) {
  const castnn_runtime::CpuFeatures host;
  return llvm::all_of(findCpuTarget("x86-amx")->features,
                      [&](const std::string &feature) { return host.has(feature.c_str()); }) &&
         (options.target.precision == Precision::Bf16 ||
          llvm::any_of(options.models(), isQuantized)) &&
         castnn_runtime::requestTiles();
}

} // namespace castnn
