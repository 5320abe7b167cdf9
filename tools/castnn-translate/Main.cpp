// castnn-translate: ONNX to IR, and kernels in IR to a target's source or to a bundle.
#include "compiler/import/Import.h"
#include "dialects/kernel/KernelOps.h"
#include "driver/Pipeline.h"
#include "driver/Provenance.h"
#include "driver/TargetRegistry.h"
#include "targets/bundle/BundleWriter.h"
#include "targets/common/PlanSet.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

using namespace castnn;
namespace cl = llvm::cl;

namespace {

enum class Action : uint8_t { ImportOnnx, EmitSource, EmitBundle };

struct Arguments {
  cl::opt<std::string> input{cl::Positional, cl::desc("FILE"), cl::init("-")};
  cl::opt<Action> action{
      cl::Required, cl::desc("What to translate:"),
      cl::values(
          clEnumValN(Action::ImportOnnx, "import-onnx", "An ONNX model to the graph dialect"),
          clEnumValN(Action::EmitSource, "emit-source", "Kernels to source text"),
          clEnumValN(Action::EmitBundle, "emit-bundle", "Kernels, with weights, to a bundle"))};
  cl::opt<std::string> target{"target", cl::desc("For IR that names no target"),
                              cl::init("generic")};
  cl::opt<std::string> folder{"o", cl::desc("The bundle's folder"), cl::init(".")};
  cl::opt<std::string> name{"name", cl::desc("The bundle's name"), cl::init("model")};
  cl::opt<std::string> cxx{"cxx", cl::desc("The C++ compiler")};
  cl::opt<std::string> cxxflags{"cxxflags", cl::desc("More flags for the C++ compiler")};
};

} // namespace

static mlir::LogicalResult importOnnx(const std::string &path) {
  CompilerContext context(path);
  mlir::OwningOpRef<mlir::ModuleOp> module = importModel(path, {}, context);
  if (module)
    printIr(*module, llvm::outs());
  return mlir::success(static_cast<bool>(module));
}

static void printSources(const Plan &plan) {
  for (const SourceFile &source : plan.sources)
    if (!source.path.ends_with(".h"))
      llvm::outs() << source.text;
  llvm::outs() << plan.devicePrelude;
  for (const DeviceKernel &kernel : plan.deviceKernels)
    llvm::outs() << kernel.source;
}

static mlir::LogicalResult translateKernels(const Arguments &arguments) {
  const std::string &path = arguments.input;
  CompilerContext context(path);
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler diagnostics(sources, &context);
  auto fail = [&](const llvm::Twine &message) -> mlir::LogicalResult {
    return mlir::emitError(mlir::UnknownLoc::get(&context)) << path << ": " << message;
  };
  auto text = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!text)
    return fail(text.getError().message());
  sources.AddNewSourceBuffer(std::move(*text), {});
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (!module)
    return mlir::failure();
  const graph::TargetAttr recorded = graph::targetOf(*module);
  llvm::Expected<std::unique_ptr<Target>> target =
      createTarget(recorded ? recorded.getName() : arguments.target.getValue());
  if (!target)
    return fail(toString(target.takeError()));

  const bool emitsBundle = arguments.action == Action::EmitBundle;
  if (emitsBundle && (!recorded || module->getOps<kernel::PlanOp>().empty()))
    return fail("a bundle needs kernels; run castnn-opt --castnn-lower first");
  if (emitsBundle && module.get()->hasAttr(graph::elidedWeightsAttrName))
    return fail("its weights were left out; print it with castnn compile --with-weights");
  PlanSet plans;
  if (failed(plans.add(*module, **target, emitsBundle ? arguments.name + "_plan0_" : "")))
    return mlir::failure();
  if (!emitsBundle) {
    printSources(plans.plans().front());
    return mlir::success();
  }
  const BundleOptions options{
      .name = arguments.name,
      .folder = arguments.folder,
      .cxx = arguments.cxx,
      .cxxflags = arguments.cxxflags,
      .precision = recorded.getPrecision(),
      .provenance = {
          ("Compiler: " + versionText() + ", from IR that castnn-translate read").str()}};
  if (llvm::Error error = writeBundle(options, plans.plans(), plans.weights()))
    return fail(toString(std::move(error)));
  return mlir::success();
}

int main(int argc, char **argv) {
  Arguments arguments;
  cl::ParseCommandLineOptions(argc, argv, "castnn's translator\n");
  bool imports = arguments.action == Action::ImportOnnx;
  return failed(imports ? importOnnx(arguments.input) : translateKernels(arguments)) ? 1 : 0;
}
