#include "targets/bundle/ToolCommands.h"

#include "compiler/support/Errors.h"
#include "targets/bundle/WasmModules.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"

using llvm::StringRef;

namespace castnn {

llvm::Expected<ToolCommands> ToolCommands::probe(const CxxCompiler &compiler, StringRef flags,
                                                 const Bundle &bundle, StringRef scratchFolder) {
  ToolCommands tools;
  tools.compiler = compiler;
  tools.userFlags = splitArguments(flags);
  // It allows more than -fno-fast-math takes back, such as stores that race between threads.
  std::erase(tools.userFlags, "-Ofast");

  const Command asked = compiler.command + tools.userFlags;
  std::vector<Command> questions = {asked + Command{"-dM", "-E", "-x", "c++", "/dev/null"}};
  // The system's archiver cannot index WebAssembly.
  if (!compiler.isZig())
    questions.push_back(asked + Command{"-w", bundle.isWasm() ? "-print-prog-name=llvm-ar"
                                                              : "-print-prog-name=ar"});
  const std::vector<std::string> answers = TRY(runCommands(questions, scratchFolder));
  tools.macros = answers.front();
  // Some flags, such as -v, make the compiler say more before its answer.
  const StringRef said = StringRef(answers.back()).trim();
  tools.archiver = compiler.isZig() ? compiler.zig + Command{"ar"}
                                    : Command{said.substr(said.rfind('\n') + 1).str()};
  if (!tools.defines("__GNUC__"))
    return makeError("'{0}' does not answer as GCC or Clang would; for another compiler, use "
                     "`castnn compile --emit source` and the bundle's CMakeLists.txt",
                     asked[0]);
  tools.architecture = tools.findArchitecture();
  if (!bundle.buildsFor(tools.architecture))
    return makeError("'{0}' builds for another architecture than target '{1}'; change --cxx, or "
                     "use --target generic",
                     asked[0], bundle.targets[0].name);
  return tools;
}

bool ToolCommands::defines(StringRef macro) const {
  return StringRef(macros).contains(("#define " + macro + " ").str());
}

const Architecture *ToolCommands::findArchitecture() const {
  // As CASTNN_ARM32 has it.
  if (defines("__arm__") && !defines("__ARM_NEON") &&
      !(defines("__ARM_ARCH_ISA_ARM") && defines("__ARM_FP")))
    return nullptr;
  const auto *found = llvm::find_if(
      architectures, [&](const Architecture *known) { return defines(known->compilerMacro); });
  return found == std::end(architectures) ? nullptr : *found;
}

/// Zig's ARMv7 has NEON, and with it 32 registers.
Command ToolCommands::zigBaseline() const {
  if (!architecture)
    return {};
  return {architecture == &armArchitecture ? "-mcpu=baseline-neon-d32" : "-mcpu=baseline"};
}

Command ToolCommands::tuningFlags(const SourceFile &file) const {
  Command flags = {"-fno-exceptions", "-fno-rtti", "-pipe"};
  if (compiler.isZig())
    flags.emplace_back("-fomit-frame-pointer");
  else if (defines("__x86_64__")) // Clang would take its tuning from -march.
    flags.emplace_back("-mtune=generic");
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
  return flags;
}

/// These follow the user's flags, which are often a whole project's, and undo those that would
/// make the bundle wrong. The bundle's CMakeLists.txt has the same.
Command ToolCommands::requiredFlags() const {
  // In this order, Clang does not warn that one flag overrides another.
  Command flags = {"-std=c++17", "-ffp-contract=off", "-fno-fast-math", "-fno-math-errno",
                   "-fno-lto"};
  if (defines("__clang__"))
    flags = flags + Command{"-Wno-unknown-warning-option", "-Wno-overriding-option"};
  else
    flags.emplace_back("-fno-single-precision-constant");
  // Only kernels may go beyond the baseline: the rest runs before the CPU is checked.
  if (compiler.isZig())
    flags = flags + zigBaseline();
  else if (architecture && (defines("__linux__") || architecture == &x86Architecture))
    flags = flags + splitArguments(architecture->baselineFlags);
  // Clang would make vectors of scalar code, and ARMv7's flush denormals.
  if (defines("__arm__") && defines("__clang__"))
    flags.emplace_back("-fno-slp-vectorize");
  return flags;
}

Command ToolCommands::vectorFlags(const SourceFile &file) const {
  if (!file.architecture || file.architecture != architecture)
    return {};
  if (compiler.isZig() && architecture == &armArchitecture)
    return {"-mcpu=baseline"};
  return defines(architecture->vectorMacro) ? Command() : splitArguments(architecture->vectorFlags);
}

/// Keeps this machine's folders out of debug information. A later map wins.
static Command prefixMaps(const std::string &sourceFolder) {
  Command flags;
  llvm::SmallString<256> working;
  if (!llvm::sys::fs::current_path(working) && working != "/")
    flags.push_back(("-fdebug-prefix-map=" + working + "=.").str());
  return flags + Command{"-fdebug-prefix-map=" + sourceFolder + "="};
}

Command ToolCommands::compile(const SourceFile &file, const std::string &folder, StringRef level,
                              const Command &extra, const std::string &object) const {
  // Zig would keep a copy of each object, weights and all, unless it is asked for dependencies.
  const Command uncached = compiler.isZig() ? Command{"-MD", "-MF", object + ".d"} : Command();
  return compiler.command + Command{level.str()} + tuningFlags(file) + prefixMaps(folder) +
         userFlags + requiredFlags() + vectorFlags(file) + extra + uncached +
         Command{"-c", folder + file.path, "-o", object};
}

Command ToolCommands::linkShared(const Command &defaults, const Command &objects) const {
  Command own;
  // Zig builds its own libraries for the link's CPU, and with debug information.
  if (compiler.isZig()) {
    own = zigBaseline();
    if (llvm::none_of(userFlags, [](StringRef flag) { return flag.starts_with("-g"); }))
      own.emplace_back("-s");
  } else if (isWindows()) {
    own = {"-static", "-Wl,--no-insert-timestamp"};
  }
  // With fast math the linker adds code that changes the mode of whichever program loads it.
  return compiler.command + defaults + userFlags + own + Command{"-O2",
                                                                 "-ffp-contract=off",
                                                                 "-fno-fast-math",
                                                                 "-fno-unsafe-math-optimizations",
                                                                 "-w",
                                                                 "-shared"} +
         objects;
}

Command ToolCommands::linkModule(const Command &objects) const {
  // With the stack first, as Zig has it anyway, its overflow traps. Above -O0 Clang would run any
  // wasm-opt that it finds, and an old one misreads relaxed SIMD.
  const Command own = compiler.isZig() ? Command{"-O2"} : Command{"-O0", "-Wl,--stack-first"};
  return compiler.command + userFlags + own + objects;
}

} // namespace castnn
