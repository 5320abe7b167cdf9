// Runs a compiled model, or a part of it, and keeps what the evaluator needs to do the same.
#include "tools/castnn/verify/Subject.h"

#include "compiler/support/Errors.h"
#include "tools/castnn/verify/Sizes.h"

namespace castnn::cli {

llvm::Expected<Subject> Subject::of(const Job &job) {
  Subject subject{.run = TRY(CompiledRun::of(job.options))};
  for (auto [input, tensor] : llvm::zip_equal(job.manifest().overall.inputs, job.inputs))
    subject.run.inputs[input.name] = tensor;
  for (const TensorInfo &output : job.manifest().overall.outputs)
    subject.outputNames.push_back(output.name);
  subject.run.outputPorts = job.manifest().overall.outputs;
  if (llvm::any_of(job.manifest().variants, std::mem_fn(&Variant::hasRanges))) {
    subject.shapes = job.shapes();
    subject.run.fixedShapes = TRY(fixSizes(job.options, subject.shapes));
  }
  return subject;
}

void Subject::take(RunResult result) {
  run.outputs = std::move(result.outputs);
  target = std::move(result.target);
}

std::string Subject::atShapes() const {
  std::string text;
  for (const auto &[name, shape] : shapes)
    if (!shape.empty())
      text += (text.empty() ? ", at " : " ") + describeShape(name, shape);
  return text;
}

llvm::Expected<Subject> runSubject(const Job &job) {
  RunResult result = TRY(job.run());
  Subject subject = TRY(Subject::of(job));
  subject.take(std::move(result));
  return subject;
}

llvm::Expected<Tensors> runOn(const Runner &runner, const NamedTensors &inputs) {
  Tensors needed;
  for (const TensorInfo &input : runner.manifest().overall.inputs)
    needed.push_back(TRY(inputNamed(inputs, input.name)));
  return TRY(runner.run(needed, {})).outputs;
}

llvm::Expected<Verdict> judge(CompiledRun run, llvm::StringRef value, Assessor assessor) {
  ImportOptions &import = run.options.imports.front();
  import.outputs = {value.str()};
  import.states.clear();
  run.options.report = withoutMessages(Message::Note, run.options.report);
  const std::unique_ptr<Runner> runner = TRY(Runner::create(run.options));
  run.outputPorts = runner->manifest().overall.outputs;
  run.outputs = TRY(runOn(*runner, run.inputs));
  const std::vector<Finding> findings = TRY(assessor(run));
  return llvm::any_of(findings, std::mem_fn(&Finding::isWrong)) ? Verdict::Differs
                                                                : Verdict::Agrees;
}

} // namespace castnn::cli
