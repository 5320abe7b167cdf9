// Decides which objects and libraries a bundle has, and runs the tools that make them.
#include "targets/bundle/Toolchain.h"

#include "compiler/support/Errors.h"
#include "targets/bundle/SourceText.h"
#include "targets/bundle/ToolCommands.h"
#include "targets/bundle/WasmModules.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SHA1.h"

namespace castnn {
namespace {

class LibraryBuilder {
public:
  LibraryBuilder(const Bundle &bundle, const BundleOptions &options, Staging &staging,
                 ToolCommands tools)
      : bundle(bundle), options(options), staging(staging), tools(std::move(tools)) {}

  llvm::Error build(llvm::ArrayRef<SourceFile> files) {
    TRY(compile(files));
    TRY(link());
    return bundle.isWasm() ? finishWasmModules(bundle, modules, staging) : llvm::Error::success();
  }

private:
  Command compileCommand(const SourceFile &file, Command extra, const std::string &object) const {
    if (file.path == bundle.weightsSource())
      extra.push_back("-DCASTNN_WEIGHTS_FILE=" +
                      cStringLiteral(staging.path(bundle.weightsFile())));
    // The runtime does little work, and -O1 builds it in two thirds of the time.
    return tools.compile(file, staging.path(""), usesRuntime(file) ? "-O1" : "-O2", extra, object);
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
      if (tools.isWindows() && usesRuntime(file))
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
    if (!tools.defines("__linux__") || !bundle.embedsWeights() || bundle.weightBytes < leastBytes)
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

  /// Empty for bare metal.
  Command sharedLibraryFlags() {
    const std::string library = "lib" + bundle.name;
    if (tools.isWindows())
      return {"-o",       staging.add(bundle.name + ".dll"), "-Xlinker", "--out-implib",
              "-Xlinker", staging.add(library + ".dll.a")};
    if (tools.defines("__APPLE__"))
      return {"-o", staging.add(library + ".dylib"),
              "-Wl,-install_name,@rpath/" + library + ".dylib"};
    if (tools.isUnix())
      return {"-o",
              staging.add(library + ".so"),
              "-Wl,-soname," + library + ".so",
              "-Wl,--as-needed",
              "-pthread",
              "-lm",
              "-ldl"};
    return {};
  }

  Command moduleCommand(const std::string &name, const Command &objects) {
    modules.push_back(staging.add(name));
    return tools.linkModule(objects) + wasmLinkFlags(bundle) + Command{"-o", modules.back()};
  }

  llvm::Error link() {
    showProgress("Linking the libraries");
    std::vector<Command> commands = {tools.archive(staging.add("lib" + bundle.name + ".a")) +
                                     staticObjects};
    if (bundle.hasRelaxedSimd())
      commands.push_back(moduleCommand(bundle.name + ".relaxed.wasm", relaxedObjects));
    if (bundle.isWasm()) {
      commands.push_back(moduleCommand(bundle.name + ".wasm", sharedObjects));
    } else if (const Command flags = sharedLibraryFlags(); !flags.empty()) {
      const Command buildId = TRY(buildIdFlags());
      commands.push_back(tools.linkShared(buildId, sharedObjects) + flags);
    }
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
  ToolCommands tools;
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
  auto build = [&]() -> llvm::Error {
    ToolCommands tools =
        TRY(ToolCommands::probe(compiler, options.cxxflags, bundle, staging.scratchFolder()));
    return LibraryBuilder(bundle, options, staging, std::move(tools)).build(files);
  };
  if (llvm::Error error = build())
    return llvm::createStringError(
        "cannot build the library (`castnn compile --emit source` skips this step): " +
        llvm::toString(std::move(error)));
  return llvm::Error::success();
}

} // namespace castnn
