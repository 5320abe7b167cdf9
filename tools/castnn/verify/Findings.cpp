// Findings as rows, as JSON and as one verdict.
#include "tools/castnn/verify/Findings.h"

#include "compiler/support/JsonFile.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/execute/Elements.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using llvm::formatv;
using llvm::StringRef;

namespace castnn::cli {

static bool holdsOnlyNaN(const onnx::TensorData &tensor) {
  const int64_t count = product(tensor.shape);
  return count > 0 && llvm::all_of(llvm::seq(count), [&](int64_t position) {
           return std::isnan(elementValue(tensor, position));
         });
}

/// The last two columns of an output's row.
static std::vector<std::string> describe(const Finding &finding, const onnx::TensorData &output) {
  const std::string error = formatv("error {0:e1}", finding.comparison.error);
  const std::string rounding =
      formatv(", and rounding alone moves the reference by {0:e1}", finding.roundingError);
  switch (finding.outcome) {
  case Outcome::Agrees: return {"ok", holdsOnlyNaN(output) ? "but all is NaN in both" : error};
  case Outcome::Rounding: return {"ok", error + rounding};
  case Outcome::Undecided: return {"UNDECIDED", error + rounding};
  case Outcome::Unsettled: return {"not checked", "these inputs settle none of its elements"};
  case Outcome::Wrong: return {"WRONG", finding.comparison.mismatch};
  }
  llvm_unreachable("unknown outcome");
}

llvm::json::Object toJson(const Finding &finding, StringRef name, bool agrees) {
  const double error = finding.comparison.error;
  llvm::json::Object entry{{"name", jsonText(name)},
                           {"agrees", agrees},
                           {"error", std::isfinite(error) ? llvm::json::Value(error) : nullptr},
                           {"mismatch", agrees ? "" : finding.comparison.mismatch}};
  if (finding.roundingError > 0)
    entry["rounding_error"] = finding.roundingError;
  return entry;
}

void printFindings(llvm::ArrayRef<Finding> findings, llvm::ArrayRef<std::string> names,
                   const Tensors &outputs) {
  std::vector<std::vector<std::string>> rows;
  for (auto [name, got, finding] : llvm::zip_equal(names, outputs, findings)) {
    rows.push_back({name, describeTensor(got.dtype, got.shape)});
    llvm::append_range(rows.back(), describe(finding, got));
  }
  printTable(llvm::outs(), "llll", rows);
}

Refusals::Refusals(llvm::Error ofBundle, llvm::Error ofEvaluator) {
  if (ofBundle)
    bundle = toString(std::move(ofBundle));
  if (ofEvaluator)
    evaluator = StringRef(toString(std::move(ofEvaluator))).rtrim().str();
}

void Refusals::print() const {
  std::string text;
  if (bundle)
    text = (agree() ? "ok, both refuse: " : "WRONG, only the bundle refuses: ") + *bundle;
  else
    text = "WRONG, only the evaluator refuses: " + evaluator.value_or("");
  llvm::outs() << "  " << printable(text) << "\n";
  llvm::outs().flush();
}

llvm::json::Object Refusals::toJson() const {
  llvm::json::Object reasons;
  if (bundle)
    reasons["bundle"] = jsonText(*bundle);
  if (evaluator)
    reasons["evaluator"] = jsonText(*evaluator);
  return llvm::json::Object{
      {"agrees", agree()}, {"refusals", std::move(reasons)}, {"outputs", llvm::json::Array()}};
}

Summary summarize(llvm::ArrayRef<Finding> findings) {
  auto count = [&](Outcome outcome) {
    return llvm::count(llvm::map_range(findings, std::mem_fn(&Finding::outcome)), outcome);
  };
  if (count(Outcome::Wrong) > 0)
    return {"WRONG"};
  if (count(Outcome::Undecided) > 0)
    return {"undecided", "rounding alone changes the results"};
  if (count(Outcome::Unsettled) == std::ssize(findings))
    return {"not checked", "no result is finite and free of no-data"};
  return {"ok"};
}

} // namespace castnn::cli
