// Joins the passes of each stage, and words their diagnostics for users.
#include "tools/pipeline/Pipeline.h"

#include "compiler/passes/Passes.h"
#include "dialects/Registration.h"
#include "dialects/graph/GraphOps.h"
#include "targets/TargetPasses.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace castnn {

ArrayRef<StringRef> stageNames() {
  static constexpr StringRef names[] = {"imported", "optimized", "selected", "planned", "kernels"};
  return names;
}

LogicalResult runStages(ModuleOp module, Stage from, Stage to, const Target &target,
                        bool optimize) {
  auto reaches = [&](Stage stage) { return from < stage && stage <= to; };
  PassManager passes(module.getContext());
  // Verifying after each pass would take longer than the passes themselves.
  passes.enableVerifier(false);
  if (reaches(Stage::Optimized) && optimize)
    addOptimizationPasses(passes);
  if (reaches(Stage::Selected) && optimize)
    addSelectionPasses(passes, target);
  if (reaches(Stage::Planned))
    addMemoryPasses(passes);
  if (reaches(Stage::Kernels))
    addGenerationPasses(passes, target);
  return success(succeeded(passes.run(module)) && succeeded(verify(module)));
}

void printIr(ModuleOp module, raw_ostream &out) {
  module.print(out, OpPrintingFlags().elideLargeResourceString(0).useLocalScope());
  out << "\n";
}

void reportToStandardError(Message kind, StringRef text) {
  if (kind != Message::Progress)
    llvm::errs() << (kind == Message::Error ? "error: " : "note: ") << text << "\n";
}

Reporter withoutMessages(Message dropped, Reporter report) {
  return [dropped, report = std::move(report)](Message kind, StringRef text) {
    if (kind != dropped)
      report(kind, text);
  };
}

CompilerContext::CompilerContext(std::string modelPath, Reporter report) {
  loadDialects(*this);
  printOpOnDiagnostic(false);
  getDiagEngine().registerHandler([this, path = std::move(modelPath),
                                   report = std::move(report)](Diagnostic &diagnostic) {
    std::string text = diagnostic.str();
    // The importer's messages name their file and node; later stages leave that to the location.
    if (!StringRef(text).contains(path)) {
      SmallVector<StringRef> nodes = graph::nodeNames(diagnostic.getLocation());
      text =
          path + ": " + (nodes.empty() ? "" : "node '" + llvm::join(nodes, "', '") + "': ") + text;
    }
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      report(Message::Error, text);
    else if (notes.insert(text).second)
      report(Message::Note, text);
  });
}

} // namespace castnn
