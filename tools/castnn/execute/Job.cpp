// The steps from a command line to a run.
#include "tools/castnn/execute/Job.h"

#include "compiler/support/Errors.h"

namespace castnn::cli {

llvm::Expected<Job> Job::prepare(CompileOptions options, Inputs inputs) {
  TRY(inputs.load(options));
  std::unique_ptr<Runner> runner = TRY(Runner::create(options));
  std::vector<onnx::TensorData> tensors = TRY(inputs.bind(runner->manifest()));
  std::vector<std::string> random;
  for (const TensorInfo &input : runner->manifest().overall.inputs)
    if (!inputs.hasFile(input.name))
      random.push_back(input.name);
  return Job{std::move(options), std::move(runner), std::move(tensors), std::move(random)};
}

llvm::Expected<RunResult> Job::run(const RunSettings &settings) const {
  llvm::Expected<RunResult> result = runner->run(inputs, settings);
  if (!randomInputs.empty() && result.errorIsA<InvalidDataError>())
    return makeError("{0}: {1}\nrandom inputs do not suit this model; give some with --input",
                     options.modelPath, toString(result.takeError()));
  return errorAt(options.modelPath, std::move(result));
}

} // namespace castnn::cli
