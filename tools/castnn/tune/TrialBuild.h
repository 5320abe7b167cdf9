// The whole model, built for a CPU with chosen variants, such that each layer's result and time
// can be read.
#pragma once

#include "tools/castnn/execute/Job.h"

namespace castnn::cli {

/// From a layer's key to a variant's name.
using Choices = std::map<std::string, std::string>;

class TrialBuild {
public:
  struct Layer {
    /// `selected` is its algorithm, which in an untuned build names its variant.
    std::string key, selected;
    std::vector<std::string> variants;
  };

  /// `options` have one target and one set of shapes. Runs the model once.
  static llvm::Expected<TrialBuild> create(CompileOptions options, const Inputs &inputs,
                                           const Choices &choices);

  /// The distinct layers that can be tuned, in the model's order.
  llvm::ArrayRef<Layer> layers() const { return layerList; }
  llvm::StringRef target() const { return job.manifest().overall.target; }

  /// Fails, and says how, if a result differs from that of another build of the model.
  llvm::Error checkAgainst(const TrialBuild &reference) const;

  /// By key, the seconds of one layer at its fastest, which other work on the machine changes
  /// least. Layers that did not run are left out.
  llvm::Expected<std::map<std::string, double>> time(const RunSettings &settings) const;

private:
  void observe(Stage stage, mlir::ModuleOp module, const Target &target);

  Job job;
  std::vector<Layer> layerList;
  /// By a kernel's name in the manifest, its layer's key.
  std::map<std::string, std::string> keyOfKernel;
  /// Whether each layer's result is an output. If so, the model's own outputs are not compared,
  /// since rounding alone can change what a TopK or the like picks.
  bool showsEveryLayer = true;
  std::map<std::string, onnx::TensorData> results;
};

} // namespace castnn::cli
