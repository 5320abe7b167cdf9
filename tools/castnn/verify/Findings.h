// What `verify` says about the outputs of one run.
#pragma once

#include "tools/castnn/verify/Assess.h"

#include "llvm/Support/JSON.h"

namespace castnn::cli {

/// Prints a row for each output.
void printFindings(llvm::ArrayRef<Finding> findings, llvm::ArrayRef<std::string> names,
                   const Tensors &outputs);

llvm::json::Object toJson(const Finding &finding, llvm::StringRef name, bool agrees);

/// Why the bundle, the evaluator or both gave no outputs for some inputs.
class Refusals {
public:
  Refusals(llvm::Error ofBundle, llvm::Error ofEvaluator);

  bool agree() const { return bundle && evaluator; }
  void print() const;
  llvm::json::Object toJson() const;

private:
  std::optional<std::string> bundle, evaluator;
};

/// For all the outputs of a run on hard inputs.
struct Summary {
  /// "ok", "undecided", "not checked" or "WRONG".
  llvm::StringRef verdict;
  /// Unless it is "ok" or "WRONG".
  llvm::StringRef reason = "";
};
Summary summarize(llvm::ArrayRef<Finding> findings);

} // namespace castnn::cli
