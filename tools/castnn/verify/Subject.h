// The runs that `verify` checks: of the whole model, and of the parts that bisection compiles.
#pragma once

#include "tools/castnn/execute/Job.h"
#include "tools/castnn/verify/Assess.h"
#include "tools/castnn/verify/Bisect.h"

namespace castnn::cli {

/// A run that is to be checked, and what the report calls it.
struct Subject {
  CompiledRun run;
  std::string target;
  std::vector<std::string> outputNames;
  /// Empty unless the bundle has ranges.
  InputShapes shapes;

  /// For the job's present inputs, with no outputs yet.
  static llvm::Expected<Subject> of(const Job &job);
  void take(RunResult result);
  /// Such as ", at ids=2x17 mask=2x17"; empty unless the bundle has ranges.
  std::string atShapes() const;
};

/// Fails if the bundle refuses the job's inputs.
llvm::Expected<Subject> runSubject(const Job &job);

/// A part of a model may need only some of `inputs`.
llvm::Expected<Tensors> runOn(const Runner &runner, const NamedTensors &inputs);

/// Holds a run, of the model or of a part of it, against the reference evaluator.
using Assessor = llvm::function_ref<llvm::Expected<std::vector<Finding>>(const CompiledRun &)>;

/// Compiles the model with `value` as its only output. Making every value an output at once would
/// undo the fusions, and with them any fault of theirs.
llvm::Expected<Verdict> judge(CompiledRun run, llvm::StringRef value, Assessor assessor);

} // namespace castnn::cli
