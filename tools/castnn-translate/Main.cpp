// castnn-translate: ONNX to IR, and IR to a target's source.
#include "compiler/import/Import.h"
#include "dialects/kernel/KernelOps.h"
#include "targets/PlanSet.h"
#include "tools/pipeline/Pipeline.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

using namespace castnn;
namespace cl = llvm::cl;

namespace {

enum class Action : uint8_t { ImportOnnx, EmitSource };

struct Arguments {
  cl::opt<std::string> input{cl::Positional, cl::desc("FILE"), cl::init("-")};
  cl::opt<Action> action{
      cl::Required, cl::desc("What to translate:"),
      cl::values(
          clEnumValN(Action::ImportOnnx, "import-onnx", "An ONNX model to the graph dialect"),
          clEnumValN(Action::EmitSource, "emit-source", "Kernels to source text"))};
  cl::opt<std::string> target{"target", cl::desc("For IR whose plan names no target"),
                              cl::init("generic")};
};

} // namespace

static mlir::LogicalResult importOnnx(const std::string &path) {
  CompilerContext context(path);
  mlir::OwningOpRef<mlir::ModuleOp> module = importModel(path, {}, context);
  if (module)
    printIr(*module, llvm::outs());
  return mlir::success(static_cast<bool>(module));
}

static mlir::LogicalResult emitSource(const std::string &path, std::string targetName) {
  CompilerContext context(path);
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler diagnostics(sources, &context);
  auto text = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!text)
    return mlir::emitError(mlir::UnknownLoc::get(&context))
           << path << ": " << text.getError().message();
  sources.AddNewSourceBuffer(std::move(*text), {});
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (!module)
    return mlir::failure();
  for (kernel::PlanOp plan : module->getOps<kernel::PlanOp>())
    targetName = plan.getTarget();
  llvm::Expected<std::unique_ptr<Target>> target = createTarget(targetName);
  if (!target)
    return module->emitError(toString(target.takeError()));

  PlanSet plans;
  if (failed(plans.add(*module, **target, "")))
    return mlir::failure();
  const Plan &plan = plans.plans().front();
  for (const SourceFile &source : plan.sources)
    if (!source.path.ends_with(".h"))
      llvm::outs() << source.text;
  llvm::outs() << plan.devicePrelude;
  for (const DeviceKernel &kernel : plan.deviceKernels)
    llvm::outs() << kernel.source;
  return mlir::success();
}

int main(int argc, char **argv) {
  Arguments arguments;
  cl::ParseCommandLineOptions(argc, argv, "castnn's translator\n");
  bool imports = arguments.action == Action::ImportOnnx;
  return failed(imports ? importOnnx(arguments.input)
                        : emitSource(arguments.input, arguments.target))
             ? 1
             : 0;
}
