// A model in either format is refused with a message, or gives valid IR.
#include "compiler/import/Import.h"
#include "test/fuzz/ModelMutator.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

using namespace castnn::fuzz;

/// A context is slow to make, but keeps every constant that it has seen.
static mlir::MLIRContext &recentContext() {
  constexpr int64_t usesOfOne = 200;
  static std::unique_ptr<mlir::MLIRContext> context;
  static int64_t uses = 0;
  if (uses++ % usesOfOne == 0)
    context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  return *context;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const std::string sideFile = writeScratchFile("side", std::string(256, '\1'));
  const llvm::StringRef model = asText(data, size);
  const std::string path = writeScratchFile(isText(model) ? "model.onnxtxt" : "model.onnx", model);

  mlir::MLIRContext &context = recentContext();
  std::string errors;
  const mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      errors += diagnostic.str() + '\n';
  });
  mlir::OwningOpRef<mlir::ModuleOp> module = castnn::importModel(path, {}, context);
  const bool isSound = module ? succeeded(verify(*module)) && errors.empty() : !errors.empty();
  require(isSound, "the IR is valid, or a refusal has a message: " + errors);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize, unsigned seed) {
  const std::string mutated = mutateModel(asText(data, size), seed).substr(0, maxSize);
  llvm::copy(mutated, data);
  return mutated.size();
}
