// What a subcommand of `castnn` provides. Each has a file of its own, and a row in Main.cpp.
#pragma once

#include "tools/castnn/common/Options.h"

#include <memory>

namespace castnn::cli {

class Subcommand {
public:
  struct Help {
    /// Such as `MODEL -o DIR`.
    llvm::StringRef usage;
    llvm::StringRef summary;
    llvm::StringRef example;
  };

  virtual ~Subcommand() = default;
  virtual Help help() const = 0;
  /// Fills `table` with options whose handlers store into this object.
  virtual void addOptions() = 0;
  /// `operands` are the arguments that are no options. A `UsageError` gives exit status 2, and any
  /// other error 1.
  virtual llvm::Error run(llvm::ArrayRef<llvm::StringRef> operands) = 0;

  OptionTable table;
  /// `--json`, which every subcommand has: standard output is then one JSON value.
  bool json = false;
};

/// Fails unless there is exactly one operand, which the message calls `what`.
inline llvm::Error checkOneOperand(llvm::ArrayRef<llvm::StringRef> operands, llvm::StringRef what) {
  if (operands.empty())
    return usageError("no " + what + " is given");
  if (operands.size() > 1)
    return usageError("one " + what + " is enough; '" + operands[1] + "' is left over");
  return llvm::Error::success();
}

std::unique_ptr<Subcommand> makeCompileCommand();
std::unique_ptr<Subcommand> makeRunCommand();
std::unique_ptr<Subcommand> makeVerifyCommand();
std::unique_ptr<Subcommand> makeBenchCommand();
std::unique_ptr<Subcommand> makeTuneCommand();
std::unique_ptr<Subcommand> makeDevicesCommand();
std::unique_ptr<Subcommand> makeInspectCommand();

} // namespace castnn::cli
