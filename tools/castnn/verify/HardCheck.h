// Checks a run on hard inputs, for which a model need not have been made. Only what the model
// itself settles can be wrong.
#pragma once

#include "tools/castnn/verify/Assess.h"
#include "tools/castnn/verify/HardInputs.h"

namespace castnn::cli {

class HardCheck {
public:
  /// Of the `normal` inputs, those that are `random` become of this kind if it suits them.
  HardCheck(InputKind kind, const NamedTensors &normal, llvm::ArrayRef<std::string> random,
            uint64_t seed);

  bool changesAnInput() const { return hasChanged; }
  const NamedTensors &inputs() const { return hard; }

  /// A finding for each output of a run on `inputs()`. Elements are left out that are not finite in
  /// the reference, or that read a no-data pixel. Fails if the reference refuses the inputs.
  llvm::Expected<std::vector<Finding>> assess(CompiledRun run,
                                              std::optional<double> tolerance) const;

private:
  InputKind kind;
  NamedTensors normal, hard, traced;
  bool hasChanged = false;
};

} // namespace castnn::cli
