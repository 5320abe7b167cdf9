// Compares a model's versions with those that castnn knows.
#include "compiler/import/onnx/Versions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn::onnx {

/// A function may have a newer opset than its model.
static int64_t greatestOpset(const Model &model, llvm::StringRef domain) {
  int64_t greatest = 0;
  auto visit = [&](const Opsets &opsets) {
    for (const auto &[name, version] : opsets)
      if (qualifiedName(name, "") == qualifiedName(domain, ""))
        greatest = std::max(greatest, version);
  };
  visit(model.opsets);
  for (const Function &function : model.functions)
    visit(function.opsets);
  return greatest;
}

std::optional<std::string> noteOnNewerVersions(const Model &model) {
  std::vector<std::string> found, known;
  auto compare = [&](const std::string &kind, int64_t version, int64_t newest) {
    if (version <= newest)
      return;
    found.push_back(kind + std::to_string(version));
    known.push_back(kind + std::to_string(newest));
  };
  compare("opset ", greatestOpset(model, ""), newestOpset);
  compare("ai.onnx.ml opset ", greatestOpset(model, "ai.onnx.ml"), newestMlOpset);
  compare("IR version ", model.irVersion, newestIrVersion);
  if (found.empty())
    return std::nullopt;
  return llvm::formatv(
      "the model has {0}, and is read as one of {1}, the newest that castnn knows; "
      "if ONNX has since changed what an operator means, the results will differ",
      llvm::join(found, " and "), llvm::join(known, " and "));
}

} // namespace castnn::onnx
