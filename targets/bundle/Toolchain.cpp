// Asks the C++ compiler what it builds for, and runs it.
#include "targets/bundle/Toolchain.h"

#include "compiler/support/Errors.h"
#include "targets/bundle/CxxCompiler.h"
#include "targets/bundle/SourceText.h"
#include "targets/bundle/WasmModules.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SHA1.h"

namespace castnn {
namespace {

class LibraryBuilder {
public:
  LibraryBuilder(const Bundle &bundle, const BundleOptions &options, Staging &staging,
                 const CxxCompiler &found)
      : bundle(bundle), options(options), staging(staging), compiler(found.command), zig(found.zig),
        userFlags(splitArguments(options.cxxflags)) {
    // It allows more than -fno-fast-math takes back, such as stores that race between threads.
    std::erase(userFlags, "-Ofast");
  }

  llvm::Error build(llvm::ArrayRef<SourceFile> files) {
    TRY(probe());
    TRY(compile(files));
    TRY(link());
    return bundle.isWasm() ? finishWasmModules(bundle, modules, staging) : llvm::Error::success();
  }

private:
  bool defines(llvm::StringRef macro) const {
    return llvm::StringRef(macros).contains(("#define " + macro + " ").str());
  }
  bool isWindows() const { return defines("_WIN32"); }
  bool isUnix() const { return !isWindows() && (defines("__unix__") || defines("__APPLE__")); }

  llvm::Error probe() {
    std::vector<Command> questions = {compiler + userFlags +
                                      Command{"-dM", "-E", "-x", "c++", "/dev/null"}};
    // The system's archiver cannot index WebAssembly.
    if (zig.empty())
      questions.push_back(
          compiler + userFlags +
          Command{"-w", bundle.isWasm() ? "-print-prog-name=llvm-ar" : "-print-prog-name=ar"});
    const std::vector<std::string> answers = TRY(runCommands(questions, staging.scratchFolder()));
    macros = answers.front();
    // Some flags, such as -v, make the compiler say more before its answer.
    const llvm::StringRef said = llvm::StringRef(answers.back()).trim();
    archiver = zig.empty() ? Command{said.substr(said.rfind('\n') + 1).str()} : zig + Command{"ar"};
    if (!defines("__GNUC__"))
      return llvm::createStringError(
          "'" + compiler[0] +
          "' does not answer as GCC or Clang would; for another "
          "compiler, use `castnn compile --emit source` and the bundle's CMakeLists.txt");
    for (const Architecture *known : architectures)
      if (defines(known->compilerMacro))
        architecture = known;
    // As CASTNN_ARM32 has it.
    if (architecture == &armArchitecture && !defines("__ARM_NEON") &&
        !(defines("__ARM_ARCH_ISA_ARM") && defines("__ARM_FP")))
      architecture = nullptr;
    if (!bundle.buildsFor(architecture))
      return llvm::createStringError(
          "'" + compiler[0] + "' builds for another architecture than target '" +
          bundle.targets[0].name + "'; change --cxx, or use --target generic");
    return llvm::Error::success();
  }

  /// Zig's ARMv7 has NEON, and with it 32 registers.
  std::string zigBaseline() const {
    return architecture == &armArchitecture ? "-mcpu=baseline-neon-d32" : "-mcpu=baseline";
  }

  /// These follow the user's flags, which are often a whole project's, and undo those that would
  /// make the bundle wrong. The bundle's CMakeLists.txt has the same.
  Command requiredFlags() const {
    // In this order, Clang does not warn that one flag overrides another.
    Command flags = {"-std=c++17", "-ffp-contract=off", "-fno-fast-math", "-fno-math-errno",
                     "-fno-lto"};
    if (defines("__clang__"))
      flags = flags + Command{"-Wno-unknown-warning-option", "-Wno-overriding-option"};
    else
      flags.emplace_back("-fno-single-precision-constant");
    // Only kernels may go beyond the baseline: the rest runs before the CPU is checked.
    if (!zig.empty())
      flags.push_back(zigBaseline());
    else if (architecture && (defines("__linux__") || architecture == &x86Architecture))
      flags = flags + splitArguments(architecture->baselineFlags);
    // Clang would make vectors of scalar code, and ARMv7's flush denormals.
    if (defines("__arm__") && defines("__clang__"))
      flags.emplace_back("-fno-slp-vectorize");
    return flags;
  }

  Command vectorFlags(const SourceFile &file) const {
    if (!file.architecture || file.architecture != architecture)
      return {};
    if (!zig.empty() && architecture == &armArchitecture)
      return {"-mcpu=baseline"};
    return defines(architecture->vectorMacro) ? Command()
                                              : splitArguments(architecture->vectorFlags);
  }

  /// Keeps this machine's folders out of debug information. A later map wins.
  Command prefixMaps() const {
    Command flags;
    llvm::SmallString<256> working;
    if (!llvm::sys::fs::current_path(working) && working != "/")
      flags.push_back(("-fdebug-prefix-map=" + working + "=.").str());
    return flags + Command{"-fdebug-prefix-map=" + sourceFolder + "="};
  }

  Command compileCommand(const SourceFile &file, const Command &extra,
                         const std::string &object) const {
    // The runtime does little work, and -O1 builds it in two thirds of the time.
    Command flags = {usesRuntime(file) ? "-O1" : "-O2", "-fno-exceptions", "-fno-rtti", "-pipe"};
    // Clang would take its tuning from -march.
    if (defines("__x86_64__") && zig.empty())
      flags.emplace_back("-mtune=generic");
    // Zig would keep a copy of each object, weights and all, unless it is asked for dependencies.
    if (!zig.empty())
      flags = flags + Command{"-fomit-frame-pointer", "-MD", "-MF", object + ".d"};
    if (isUnix())
      flags = flags + Command{"-fPIC", "-fvisibility=hidden"};
    else if (!isWindows())
      flags = flags + Command{"-ffunction-sections", "-fdata-sections"};
    // GCC's first scheduling pass makes the microkernels spill.
    if ((defines("__aarch64__") || defines("__arm__")) && !defines("__clang__"))
      flags.emplace_back("-fno-schedule-insns");
    if (file.architecture == &wasmArchitecture)
      flags = flags + splitArguments(wasmKernelFlags);
    // GCC for Windows may spill vectors with aligned moves to a stack that it has not aligned.
    if (isWindows() && defines("__x86_64__") && !defines("__clang__"))
      flags.emplace_back("-Wa,-muse-unaligned-vector-move");
    flags = flags + prefixMaps() + userFlags + requiredFlags() + vectorFlags(file) + extra;
    if (file.path == bundle.weightsSource())
      flags.push_back("-DCASTNN_WEIGHTS_FILE=" +
                      cStringLiteral(sourceFolder + bundle.weightsFile()));
    return compiler + flags + Command{"-c", sourceFolder + file.path, "-o", object};
  }

  bool usesRuntime(const SourceFile &file) const {
    return llvm::StringRef(file.text).contains(bundle.preamble());
  }

  /// How long a file takes to compile, in bytes of kernel source.
  size_t costOf(const SourceFile &file) const {
    constexpr size_t runtimeHeaders = 30'000;
    constexpr int64_t weightBytesPerByte = 5'000;
    if (file.path == bundle.weightsSource())
      return bundle.weightBytes / weightBytesPerByte;
    return file.text.size() + (usesRuntime(file) ? runtimeHeaders : 0);
  }

  llvm::Error compile(llvm::ArrayRef<SourceFile> files) {
    std::vector<std::pair<size_t, Command>> jobs;
    for (const SourceFile &file : files) {
      if (!isCompiled(file))
        continue;
      auto addJob = [&](llvm::StringRef suffix, const Command &flags) {
        std::string object = (staging.scratchFolder() + "/" + file.path + suffix).str();
        jobs.emplace_back(costOf(file), compileCommand(file, flags, object));
        return object;
      };
      staticObjects.push_back(addJob(".o", {}));
      // A program that links the static library should not export its functions, and JavaScript
      // gives a module no system.
      if (isWindows() && usesRuntime(file))
        sharedObjects.push_back(addJob(".dll.o", {"-DCASTNN_BUILD_DLL"}));
      else if (bundle.isWasm() && usesRuntime(file))
        sharedObjects.push_back(addJob(".module.o", {"-DCASTNN_BARE_METAL", "-Os"}));
      else
        sharedObjects.push_back(staticObjects.back());
      if (bundle.hasRelaxedSimd())
        relaxedObjects.push_back(file.architecture ? addJob(".relaxed.o", {"-mrelaxed-simd"})
                                                   : sharedObjects.back());
    }
    llvm::sort(jobs, std::greater());
    return run(llvm::to_vector(llvm::make_second_range(jobs)), [&](size_t index) {
      showProgress("Compiling " + llvm::Twine(index + 1) + " of " + llvm::Twine(jobs.size()) +
                   " files");
    });
  }

  /// The linker would take seconds to hash large weights, for which their fingerprint can stand.
  llvm::Expected<Command> buildIdFlags() const {
    constexpr int64_t leastBytes = 64 << 20;
    if (!defines("__linux__") || !bundle.embedsWeights() || bundle.weightBytes < leastBytes)
      return Command();
    llvm::SHA1 hash;
    hash.update(std::to_string(bundle.fingerprint) + bundle.weightsSection);
    for (const std::string &object : sharedObjects) {
      if (llvm::StringRef(object).ends_with(bundle.weightsSource() + ".o"))
        continue;
      const auto contents = llvm::MemoryBuffer::getFile(object);
      if (!contents)
        return llvm::createFileError(object, contents.getError());
      hash.update((*contents)->getBuffer());
    }
    return Command{"-Wl,--build-id=0x" + llvm::toHex(hash.final())};
  }

  /// Zig builds its own libraries for the link's CPU, and with debug information.
  Command zigLinkFlags() const {
    if (zig.empty())
      return {};
    auto isForDebugging = [](llvm::StringRef flag) { return flag.starts_with("-g"); };
    return llvm::any_of(userFlags, isForDebugging) ? Command{zigBaseline()}
                                                   : Command{zigBaseline(), "-s"};
  }

  llvm::Error link() {
    showProgress("Linking the libraries");
    const std::string library = "lib" + bundle.name;
    std::vector<Command> commands = {archiver + Command{"rcs", staging.add(library + ".a")} +
                                     staticObjects};
    const Command buildId = TRY(buildIdFlags());
    // With fast math the linker adds code that changes the mode of whichever program loads it.
    const Command linker =
        compiler + buildId + userFlags + zigLinkFlags() +
        Command{
            "-O2",    "-ffp-contract=off", "-fno-fast-math", "-fno-unsafe-math-optimizations", "-w",
            "-shared"} +
        sharedObjects;
    auto linkModule = [&](const std::string &name, const Command &objects) {
      modules.push_back(staging.add(name));
      // With the stack first, as Zig has it anyway, its overflow traps.
      commands.push_back(compiler + wasmLinkFlags(bundle) +
                         Command(zig.empty() ? 1 : 0, "-Wl,--stack-first") + userFlags + objects +
                         Command{"-o", modules.back()});
    };
    if (bundle.hasRelaxedSimd())
      linkModule(bundle.name + ".relaxed.wasm", relaxedObjects);
    if (bundle.isWasm())
      linkModule(bundle.name + ".wasm", sharedObjects);
    else if (isWindows())
      commands.push_back(
          linker + (zig.empty() ? Command{"-static", "-Wl,--no-insert-timestamp"} : Command()) +
          Command{"-o", staging.add(bundle.name + ".dll"), "-Xlinker", "--out-implib", "-Xlinker",
                  staging.add(library + ".dll.a")});
    else if (defines("__APPLE__"))
      commands.push_back(linker + Command{"-o", staging.add(library + ".dylib"),
                                          "-Wl,-install_name,@rpath/" + library + ".dylib"});
    else if (isUnix())
      commands.push_back(linker + Command{"-o", staging.add(library + ".so"),
                                          "-Wl,-soname," + library + ".so", "-Wl,--as-needed",
                                          "-pthread", "-lm", "-ldl"});
    return run(commands);
  }

  void showProgress(const llvm::Twine &activity) const {
    if (options.progress)
      options.progress(activity.str());
  }

  llvm::Error run(llvm::ArrayRef<Command> commands,
                  llvm::function_ref<void(size_t)> onStart = {}) const {
    llvm::Expected<std::vector<std::string>> outputs =
        runCommands(commands, staging.scratchFolder(), onStart);
    if (!outputs)
      return outputs.takeError();
    for (const llvm::StringRef output : *outputs)
      if (!output.empty() && options.note)
        options.note(("the C++ toolchain said:\n" + output.rtrim()).str());
    return llvm::Error::success();
  }

  const Bundle &bundle;
  const BundleOptions &options;
  Staging &staging;
  Command compiler;
  /// Empty unless the compiler is Zig's.
  Command zig;
  Command userFlags;
  /// Ends with a slash.
  std::string sourceFolder = staging.path("");
  /// The compiler's predefined macros, as it prints them.
  std::string macros;
  /// What it builds for; null if castnn does not know it.
  const Architecture *architecture = nullptr;
  Command archiver;
  Command staticObjects;
  /// For the shared library, or for a WebAssembly module and for its twin with relaxed SIMD.
  Command sharedObjects, relaxedObjects;
  std::vector<std::string> modules;
};

} // namespace

llvm::Error buildLibraries(const Bundle &bundle, const BundleOptions &options,
                           llvm::ArrayRef<SourceFile> files, Staging &staging) {
  const CxxCompiler compiler = TRY(
      findCompiler({options.cxx, options.cxxflags, bundle.platform, bundle.foreignArchitecture()},
                   staging.scratchFolder()));
  if (llvm::Error error = LibraryBuilder(bundle, options, staging, compiler).build(files))
    return llvm::createStringError(
        "cannot build the library (`castnn compile --emit source` skips this step): " +
        llvm::toString(std::move(error)));
  return llvm::Error::success();
}

} // namespace castnn
