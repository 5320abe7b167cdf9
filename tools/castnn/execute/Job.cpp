// The steps from a command line to a run.
#include "tools/castnn/execute/Job.h"

#include "compiler/import/onnx/Errors.h"

namespace castnn::cli {

llvm::Expected<Job> Job::prepare(CompileOptions options, Inputs inputs) {
  TRY(inputs.load(options));
  std::unique_ptr<Runner> runner = TRY(Runner::create(options));
  std::vector<onnx::TensorData> tensors = TRY(inputs.bind(runner->manifest()));
  return Job{std::move(options), std::move(runner), std::move(tensors)};
}

} // namespace castnn::cli
