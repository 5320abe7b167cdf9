// Runs a bundle in a process of its own, under QEMU if it is for another architecture.
#include "tools/castnn/execute/Runner.h"

#include "compiler/import/onnx/Errors.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/support/EmbeddedFile.h"
#include "targets/bundle/Toolchain.h"
#include "tools/castnn/Files.h"
#include "tools/castnn/ModelOptions.h"
#include "tools/castnn/Terminal.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Threading.h"

using llvm::Error;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace castnn {
llvm::ArrayRef<EmbeddedFile> runnerFiles();
} // namespace castnn

namespace castnn::cli {
namespace {

struct Machine {
  uint16_t elfNumber;
  StringRef compiler, emulator;
};

constexpr Machine machines[] = {
    {llvm::ELF::EM_X86_64, "x86_64-linux-gnu-g++", "qemu-x86_64"},
    {llvm::ELF::EM_AARCH64, "aarch64-linux-gnu-g++", "qemu-aarch64"},
    {llvm::ELF::EM_ARM, "arm-linux-gnueabihf-g++", "qemu-arm"},
    {llvm::ELF::EM_RISCV, "riscv64-linux-gnu-g++", "qemu-riscv64"},
};

llvm::Expected<uint16_t> elfMachine(StringRef path) {
  onnx::Bytes file = TRY(onnx::errorAt(path, onnx::Bytes::ofFile(path)));
  if (file.data.size() < sizeof(llvm::ELF::Elf32_Ehdr) || !file.data.starts_with("\177ELF"))
    return onnx::makeError("{0} is not a Linux library", path);
  return llvm::support::endian::read16le(file.data.data() +
                                         offsetof(llvm::ELF::Elf32_Ehdr, e_machine));
}

/// Null if `library` is for this machine.
llvm::Expected<const Machine *> foreignMachine(StringRef library) {
  uint16_t number = TRY(elfMachine(library));
  if (number == TRY(elfMachine("/proc/self/exe")))
    return nullptr;
  for (const Machine &machine : machines)
    if (machine.elfNumber == number)
      return &machine;
  return onnx::makeError("{0} is for an architecture that castnn cannot emulate", library);
}

llvm::Expected<int64_t> capacityOf(const TensorInfo &output) {
  return onnx::byteCount(onnx::dtypeNumbered(output.dtype), output.shape);
}

/// What RunnerProgram.c wrote. Reading past its end gives zeros, and `complete` then fails.
class Reply {
public:
  explicit Reply(onnx::Bytes file) : file(std::move(file)), extractor(this->file.data, true, 8) {}

  int64_t number() { return static_cast<int64_t>(extractor.getU64(cursor)); }
  double seconds() { return static_cast<double>(number()) * 1e-9; }
  onnx::Bytes bytes() { return {extractor.getBytes(cursor, number()), file.owner}; }
  Error complete() { return cursor.takeError(); }

  onnx::TensorData tensor(onnx::DType dtype) {
    Shape shape(std::clamp<int64_t>(number(), 0, onnx::maxArgumentRank));
    for (int64_t &size : shape)
      size = number();
    onnx::Bytes data = bytes();
    data.data = data.data.take_front(ceilDiv(product(shape) * onnx::bitsOf(dtype), 8));
    return {dtype, shape, data};
  }

  std::vector<TimedRun> runs() {
    std::vector<TimedRun> runs;
    for (double duration = seconds(); cursor && duration >= 0; duration = seconds()) {
      runs.push_back({duration, std::vector<KernelLaunch>(number())});
      for (KernelLaunch &launch : runs.back().launches)
        launch = {static_cast<size_t>(number()), static_cast<size_t>(number()), number(), number()};
    }
    return runs;
  }

private:
  onnx::Bytes file;
  llvm::DataExtractor extractor;
  llvm::DataExtractor::Cursor cursor{0};
};

} // namespace

int64_t defaultThreads() {
  int64_t threads = 0;
  llvm::StringRef(std::getenv("CASTNN_NUM_THREADS")).getAsInteger(10, threads);
  if (threads <= 0)
    threads = llvm::hardware_concurrency().compute_thread_count();
  return std::min(threads, maxThreads);
}

llvm::Expected<std::unique_ptr<Runner>> Runner::create(const CompileOptions &options) {
  std::unique_ptr<Runner> runner(new Runner);
  runner->scratch = TRY(ScratchFolder::create());

  std::string path = options.modelPath;
  if (!isBundlePath(path)) {
    CompileOptions temporary = options;
    temporary.bundle.name = "model";
    temporary.bundle.folder = path = runner->scratch->path("bundle");
    TRY(compileAndReport(temporary));
  }
  runner->bundle = TRY(readManifest(path));
  // The compiler would take a path that starts with - or @ for options.
  runner->bundle.folder = absolutePath(runner->bundle.folder);
  TRY(runner->link(options.bundle.cxx, options.bundle.cxxflags));
  return runner;
}

Error Runner::link(StringRef cxx, StringRef cxxflags) {
  std::string library = bundle.folder + "/lib" + bundle.name;
  if (!fs::exists(library + ".a") || !fs::exists(library + ".so"))
    return onnx::makeError("the bundle has no libraries for Linux; compile it with --emit library");
  const Machine *foreign = TRY(foreignMachine(library + ".so"));
  if (foreign && !llvm::sys::findProgramByName(foreign->emulator))
    return onnx::makeError("running this bundle here needs {0}; install qemu-user",
                           foreign->emulator);

  std::string source = scratch->path("runner.c"), program = scratch->path("runner");
  TRY(writeFile(source, [&](llvm::raw_ostream &out) {
    out << "#include \"" << bundle.name << ".h\"\n" << runnerFiles().front().text;
  }));
  Command build = TRY(findCompiler(foreign && cxx.empty() ? foreign->compiler : cxx));
  llvm::append_range(build, splitWords(cxxflags));
  llvm::append_range(build, Command{"-w", "-DBUNDLE=" + bundle.name, "-iquote", bundle.folder, "-x",
                                    "c", source, "-x", "none", library + ".a", "-lm", "-lpthread",
                                    "-ldl", "-o", program});
  if (foreign) {
    build.emplace_back("-static");
    command.emplace_back(foreign->emulator);
  }
  command.push_back(program);
  showProgress("Linking");
  return runCommands({build}, scratch->path()).takeError();
}

llvm::Expected<RunResult> Runner::run(llvm::ArrayRef<onnx::TensorData> inputs,
                                      const RunSettings &settings) const {
  const std::vector<TensorInfo> &outputs = bundle.overall.outputs;
  std::vector<int64_t> capacities;
  for (const TensorInfo &output : outputs)
    capacities.push_back(TRY(capacityOf(output)));
  std::string requestPath = scratch->path("request"), replyPath = scratch->path("reply");
  TRY(writeFile(requestPath, [&](llvm::raw_ostream &out) {
    auto write = [&](llvm::ArrayRef<int64_t> numbers) {
      llvm::support::endian::write(out, numbers, llvm::endianness::little);
    };
    write({settings.threads, std::llround(settings.timingSeconds * 1e9),
           std::llround(settings.profilingSeconds * 1e9), std::ssize(inputs), std::ssize(outputs)});
    for (const onnx::TensorData &input : inputs) {
      write({std::ssize(input.bytes.data), static_cast<int64_t>(input.dtype),
             std::ssize(input.shape)});
      write(input.shape);
      out << input.bytes.data;
    }
    write(capacities);
  }));

  showProgress("Running");
  Command call = command;
  llvm::append_values(call, requestPath, replyPath, bundle.folder);
  std::string said =
      TRY(onnx::errorAt("the run failed", runCommands({call}, scratch->path()))).front();
  clearProgress();
  if (!said.empty())
    printNote("the run printed:\n" + said);

  onnx::Bytes file = TRY(onnx::Bytes::ofFile(replyPath));
  // The outputs map the file, so a later run must make a new one.
  TRY(llvm::errorCodeToError(fs::remove(replyPath)));
  Reply reply(file);
  if (reply.number() != 0) {
    StringRef message = reply.bytes().data;
    return llvm::joinErrors(llvm::createStringError(message), reply.complete());
  }
  RunResult result;
  result.createSeconds = reply.seconds();
  result.firstRunSeconds = reply.seconds();
  result.target = reply.bytes().data;
  for (const TensorInfo &output : outputs)
    result.outputs.push_back(reply.tensor(onnx::dtypeNumbered(output.dtype)));
  result.timedRuns = reply.runs();
  result.profiledRuns = reply.runs();
  TRY(reply.complete());
  for (const TimedRun &run : result.profiledRuns)
    for (const KernelLaunch &launch : run.launches)
      if (launch.variant >= bundle.variants.size() ||
          launch.kernel >= bundle.variants[launch.variant].kernels.size())
        return onnx::makeError("{0}: the manifest is not the library's; compile again",
                               bundle.folder);
  return result;
}

} // namespace castnn::cli
