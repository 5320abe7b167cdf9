// Runs a bundle in a process of its own, under QEMU or Node if it is for another architecture.
#include "tools/castnn/execute/Runner.h"

#include "compiler/import/onnx/StringData.h"
#include "compiler/support/EmbeddedFile.h"
#include "compiler/support/Errors.h"
#include "runtime/castnn_cores.h"
#include "targets/bundle/CxxCompiler.h"
#include "tools/castnn/common/Files.h"
#include "tools/castnn/common/ModelOptions.h"
#include "tools/castnn/common/Terminal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

using llvm::Error;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace castnn {
llvm::ArrayRef<EmbeddedFile> runnerFiles();
} // namespace castnn

namespace castnn::cli {
namespace {

llvm::Expected<uint16_t> elfMachine(StringRef path) {
  onnx::Bytes file = TRY(errorAt(path, onnx::Bytes::ofFile(path)));
  if (file.data.size() < sizeof(llvm::ELF::Elf32_Ehdr) || !file.data.starts_with("\177ELF"))
    return makeError("{0} is not a Linux library", path);
  return llvm::support::endian::read16le(file.data.data() +
                                         offsetof(llvm::ELF::Elf32_Ehdr, e_machine));
}

/// Null if `library` is for this machine.
llvm::Expected<const Architecture *> foreignMachine(StringRef library) {
  uint16_t number = TRY(elfMachine(library));
  if (number == TRY(elfMachine("/proc/self/exe")))
    return nullptr;
  for (const Architecture *architecture : architectures)
    if (architecture->elfMachine == number)
      return architecture;
  return makeError("{0} is for an architecture that castnn cannot emulate", library);
}

/// False if the manifest was edited, or is that of another compile.
bool describes(const Manifest &manifest, const RunResult &result) {
  for (const onnx::TensorData &output : result.outputs)
    if (output.dtype == onnx::DType::String
            ? std::ssize(onnx::stringsOf(output)) != product(output.shape)
            : llvm::expectedToOptional(onnx::byteCount(output.dtype, output.shape)) !=
                  std::ssize(output.bytes.data))
      return false;
  for (const TimedRun &run : result.profiledRuns)
    for (const KernelLaunch &launch : run.launches)
      if (launch.variant >= manifest.variants.size() ||
          launch.kernel >= manifest.variants[launch.variant].kernels.size())
        return false;
  return true;
}

} // namespace

int64_t defaultThreads() {
  int64_t threads = 0;
  llvm::StringRef(std::getenv("CASTNN_NUM_THREADS")).getAsInteger(10, threads);
  if (threads <= 0)
    threads = castnn_runtime::usableCores();
  return std::min(threads, maxThreads);
}

llvm::Expected<std::unique_ptr<Runner>> Runner::create(const CompileOptions &options,
                                                       StringRef model) {
  std::unique_ptr<Runner> runner(new Runner);
  runner->scratch = TRY(ScratchFolder::create());

  std::string path = options.modelPath;
  if (!isBundlePath(path)) {
    if (!model.empty())
      return usageError("--model is for a bundle of several models, and " + path + " is one model");
    CompileOptions temporary = options;
    temporary.bundle.name = "model";
    temporary.bundle.folder = path = runner->scratch->path("bundle");
    TRY(compileAndReport(temporary));
  }
  runner->bundle = TRY(readManifest(path, model));
  if (const std::vector<std::string> &names = runner->bundle.modelNames;
      model.empty() && names.size() > 1)
    return usageError(path + " has the models " + llvm::join(names, ", ") +
                      "; choose one, as with --model " + names.front());
  // The compiler would take a path that starts with - or @ for options.
  runner->bundle.folder = absolutePath(runner->bundle.folder);
  TRY(runner->link(options.bundle.cxx, options.bundle.cxxflags));
  return runner;
}

Error Runner::link(StringRef cxx, StringRef cxxflags) {
  std::optional<Platform> platform;
  if (!bundle.platform.empty())
    platform = TRY(errorAt(bundle.folder, Platform::parse(bundle.platform)));
  const bool isWasm = platform && platform->system == Platform::System::Wasi;
  std::string library = bundle.folder + "/lib" + bundle.name;
  if (platform && !isWasm && !platform->isLinux())
    return makeError("the bundle is for {0}; to run it here, compile it without --platform",
                     platform->name());
  if (!fs::exists(library + ".a") || !(isWasm || fs::exists(library + ".so")))
    return makeError("the bundle has no libraries for Linux; compile it again, without --emit "
                     "source and with a compiler for Linux");
  foreign = isWasm ? &wasmArchitecture : TRY(foreignMachine(library + ".so"));
  if (foreign && !llvm::sys::findProgramByName(foreign->emulator))
    return makeError("running this bundle here needs {0}; install {1}", foreign->emulator,
                     isWasm ? "nodejs" : "qemu-user");

  std::string source = scratch->path("runner.c"), program = scratch->path("runner");
  TRY(writeFile(source, [&](llvm::raw_ostream &out) {
    out << "#include \"" << bundle.name << ".h\"\n"
        << "#define API(suffix) " << bundle.name << "_##suffix\n"
        << "#define MODEL(suffix) " << bundle.name << (bundle.modelName.empty() ? "" : "_")
        << bundle.modelName << "_##suffix\n"
        << "#define IS_DECODER " << (bundle.decoder ? 1 : 0) << "\n"
        << runnerFiles().front().text;
  }));
  // The system's compiler links what was built for an older glibc.
  if (platform && platform->system == Platform::System::Glibc)
    platform.reset();
  CxxCompiler compiler = TRY(findCompiler({cxx, cxxflags, platform, foreign}, scratch->path()));
  // An emulated program is static, which Zig makes only with musl. That has all that a bundle
  // calls.
  if (foreign && !isWasm && compiler.isZig())
    compiler.command = compiler.command +
                       Command{"-target", Platform{foreign, Platform::System::Musl}.zigTarget()};
  if (compiler.isZig()) // Each other mode would have it build its C library again.
    compiler.command = compiler.command + Command{"-O2", "-s"};
  Command build =
      compiler.command + splitArguments(cxxflags) +
      Command{"-w",   "-std=gnu11",   "-iquote", bundle.folder, "-x",   "c",  source, "-x",
              "none", library + ".a", "-lm",     "-lpthread",   "-ldl", "-o", program};
  if (isWasm) {
    build.emplace_back("-Wl,-z,stack-size=1048576");
    command = {"node", "--no-warnings", scratch->path("wasi.mjs")};
    TRY(writeFile(command.back(),
                  [](llvm::raw_ostream &out) { out << runnerFiles().back().text; }));
  } else if (foreign) {
    build.emplace_back("-static");
    command.emplace_back(foreign->emulator);
  }
  command.push_back(program);
  showProgress("Linking");
  return runCommands({build}, scratch->path()).takeError();
}

llvm::Expected<RunResult> Runner::run(llvm::ArrayRef<onnx::TensorData> inputs,
                                      const RunSettings &settings) const {
  std::string requestPath = scratch->path("request"), replyPath = scratch->path("reply");
  TRY(writeRequest(requestPath, settings, inputs, bundle.overall.outputs));

  showProgress("Running");
  Command call = command;
  llvm::append_values(call, requestPath, replyPath);
  // The user's CASTNN_WEIGHTS_DIR may be meant for another bundle.
  if (fs::exists(bundle.folder + "/" + bundle.name + "_weights.bin"))
    call.push_back(bundle.folder);
  std::string said = TRY(errorAt("the run failed", runCommands({call}, scratch->path()))).front();
  clearProgress();
  if (!said.empty())
    printNote("the run printed:\n" + said);

  onnx::Bytes file = TRY(onnx::Bytes::ofFile(replyPath));
  // The outputs map the file, so a later run must make a new one.
  TRY(llvm::errorCodeToError(fs::remove(replyPath)));
  RunResult result = TRY(readReply(file, bundle.overall.outputs));
  if (!describes(bundle, result))
    return makeError("{0}: the manifest is not the library's; compile again", bundle.folder);
  return result;
}

} // namespace castnn::cli
