// The steps from a command line to a run.
#include "tools/castnn/execute/Job.h"

#include "compiler/import/onnx/Errors.h"

namespace castnn::cli {

llvm::Expected<Job> Job::prepare(CompileOptions options, Inputs inputs) {
  TRY(inputs.load(options));
  std::unique_ptr<Runner> runner = TRY(Runner::create(options));
  std::vector<onnx::TensorData> tensors = TRY(inputs.bind(runner->manifest()));
  const bool hasRandomInputs = inputs.fileCount() < tensors.size();
  return Job{std::move(options), std::move(runner), std::move(tensors), hasRandomInputs};
}

llvm::Expected<RunResult> Job::run(const RunSettings &settings) const {
  llvm::Expected<RunResult> result = runner->run(inputs, settings);
  if (hasRandomInputs && result.errorIsA<InvalidDataError>())
    return onnx::makeError("{0}: {1}\nrandom inputs do not suit this model; give some with --input",
                           options.modelPath, toString(result.takeError()));
  return onnx::errorAt(options.modelPath, std::move(result));
}

} // namespace castnn::cli
