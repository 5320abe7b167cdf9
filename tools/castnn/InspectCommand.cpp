// `castnn inspect`: shows what a model is, and what castnn makes of it.
#include "compiler/support/Errors.h"
#include "tools/castnn/FilesRead.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/Manifest.h"
#include "tools/castnn/common/ModelOptions.h"
#include "tools/castnn/common/Terminal.h"
#include "tools/castnn/inspect/Report.h"

namespace castnn::cli {
namespace {

/// Reads what `castnn bench --profile --json` printed, which must be about the report's kernels.
llvm::Expected<llvm::json::Object> readProfile(llvm::StringRef path, const Report &report,
                                               ShownPhase phase) {
  llvm::json::Object profile = TRY(parseFile(path, parseJsonObject));
  if (llvm::json::Object *part =
          profile.getObject(phase == ShownPhase::Prefill ? "prefill" : "decoding")) {
    part->insert({"threads", profile["threads"]});
    profile = llvm::json::Object(*part);
  }
  const llvm::json::Array *timed = profile.getArray("kernels");
  if (!timed || !profile.get("median_seconds"))
    return makeError("{0} is no profile; `castnn bench --profile --json` prints one", path);

  std::map<llvm::StringRef, llvm::StringRef> algorithms;
  for (const KernelReport &kernel : report.kernels)
    algorithms[kernel.name] = kernel.algorithm;
  for (const llvm::json::Value &entry : *timed) {
    const llvm::json::Object *kernel = entry.getAsObject();
    if (!kernel ||
        kernel->getString("algorithm") != algorithms[kernel->getString("name").value_or("")])
      return makeError("{0} was made from another model, or with other options", path);
  }
  return profile;
}

class InspectCommand : public Subcommand {
  Help help() const override {
    return {"MODEL", "Show a model's inputs and outputs, its kernels and its memory plan.",
            "castnn inspect resnet50.onnx --html resnet50.html"};
  }

  void addOptions() override {
    table.add("--html FILE", "Write one self-contained page, and print only the model's problems.",
              page);
    table.add("--profile FILE",
              "Add times and a roofline to the page, from `castnn bench --profile --json`.",
              profile);
    table.addChoice("--phase decoding|prefill",
                    "For a decoder, show the plan for one token (the default), or for a prompt.",
                    phase);
    model.addTo(table);
  }

  llvm::Error run(llvm::ArrayRef<llvm::StringRef> operands) override {
    TRY(checkOneOperand(operands, "model"));
    if (isBundlePath(operands[0]))
      return usageError(
          "inspect needs the model itself; a bundle's NAME.json describes the bundle");
    if (!profile.empty() && page.empty())
      return usageError("--profile is for the page; add --html FILE");
    if (table.isGiven("--phase") && !table.isGiven("--kv-cache"))
      return usageError("--phase is for a decoder; add --kv-cache N");
    const CompileOptions options = TRY(model.forModel(operands[0]));
    TRY(checkOutputFile(page, options, profile));
    Report report = TRY(inspectModel(options, phase));

    if (!page.empty()) {
      llvm::json::Object contents = toJson(report);
      if (!profile.empty() && report.problems.empty())
        contents["profile"] = TRY(readProfile(profile, report, phase));
      TRY(writeFile(page, [&](llvm::raw_ostream &out) { printPage(out, std::move(contents)); }));
    }
    if (json)
      printJson(toJson(report));
    else if (page.empty())
      printText(llvm::outs(), report);
    else
      printProblems(llvm::outs(), report);
    return llvm::Error::success();
  }

  ModelOptions model;
  std::string page, profile;
  ShownPhase phase = ShownPhase::Decoding;
};

} // namespace

std::unique_ptr<Subcommand> makeInspectCommand() { return std::make_unique<InspectCommand>(); }

} // namespace castnn::cli
