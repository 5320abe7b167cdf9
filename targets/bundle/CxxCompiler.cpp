#include "targets/bundle/CxxCompiler.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <fstream>

using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace castnn {
namespace {

constexpr llvm::StringLiteral zigAdvice = "run `pip install ziglang`";

/// Empty if there is none. The wheel has castnn in site-packages/castnn/bin.
Command findZig() {
  const std::string self = fs::getMainExecutable("", nullptr);
  const std::string besideWheel = (llvm::sys::path::parent_path(self) + "/../../ziglang/zig").str();
  if (fs::can_execute(besideWheel))
    return {besideWheel};
  for (const char *name : {"python-zig", "zig"})
    if (llvm::sys::findProgramByName(name))
      return {name};
  return {};
}

/// `zig c++` would first build a C++ library, which no bundle needs.
CxxCompiler zigFor(const Platform &platform, const Command &zig) {
  return {zig + Command{"cc", "-target", platform.zigTarget(), "-g0", "-fno-sanitize=undefined"},
          zig};
}

CxxCompiler fromText(StringRef given) {
  // A path may hold spaces; anything else may be several arguments, such as "ccache g++".
  if (fs::exists(given))
    return {{given.str()}};
  const Command words = splitArguments(given);
  const auto mode = std::ranges::adjacent_find(words, [](StringRef program, StringRef next) {
    return (program.ends_with("zig") || program == "ziglang") && (next == "cc" || next == "c++");
  });
  return {words, mode == words.end() ? Command() : Command(words.begin(), mode + 1)};
}

/// A Clang may be too old, or lack the linker or the libraries, under either name of the system.
llvm::Expected<CxxCompiler> findWasmCompiler(const CompilerRequest &request,
                                             StringRef scratchFolder) {
  const CxxCompiler given = fromText(request.given);
  if (given.isZig())
    return zigFor(wasmPlatform, given.zig);
  const std::string trial = (scratchFolder + "/trial.cpp").str();
  std::ofstream(trial) << "#include <wasm_simd128.h>\n"
                          "int main() { return sizeof &wasm_f32x4_relaxed_madd; }\n";
  std::vector<Command> candidates = {{"clang++-22"}, {"clang++"}};
  if (!given.command.empty())
    candidates = {given.command};
  std::string failure;
  for (const Command &clang : candidates)
    for (const char *target : {"--target=wasm32-wasi", "--target=wasm32-wasip1"}) {
      const Command command = clang + Command{target, "-Wno-deprecated", "-Qunused-arguments",
                                              "-nostdinc++", "-nostdlib++"};
      llvm::Error error = runCommands({command + splitArguments(request.flags) +
                                       Command{trial, "-w", "-o", trial + ".wasm"}},
                                      scratchFolder)
                              .takeError();
      if (!error)
        return CxxCompiler{command};
      const std::string said = toString(std::move(error));
      failure = failure.empty() ? said : failure;
    }
  TRY(InterruptGuard::check());
  if (const Command zig = findZig(); !zig.empty() && given.command.empty())
    return zigFor(wasmPlatform, zig);
  return makeError("found no compiler for WebAssembly; {0}{1}, or install clang-22, lld-22, "
                   "wasi-libc and libclang-rt-22-dev-wasm32\n{2}",
                   given.command.empty() ? "" : "leave out --cxx and ", zigAdvice, failure);
}

} // namespace

llvm::Expected<CxxCompiler> findCompiler(const CompilerRequest &request, StringRef scratchFolder) {
  if (request.platform && request.platform->system == Platform::System::Wasi)
    return findWasmCompiler(request, scratchFolder);
  if (request.platform) {
    if (const Command zig = findZig(); !zig.empty())
      return zigFor(*request.platform, zig);
    return makeError("a library for {0} is built by Zig, which is not installed; {1}",
                     request.platform->name(), zigAdvice);
  }

  const Architecture *foreign = request.foreign;
  const bool usesEnvironment = request.given.trim().empty() && !foreign;
  if (CxxCompiler given = fromText(usesEnvironment ? std::getenv("CXX") : request.given);
      !given.command.empty())
    return given;
  Command candidates = {"c++", "g++", "clang++", "clang++-22"};
  if (foreign)
    candidates = {foreign->crossCompiler()};
  for (const std::string &candidate : candidates)
    if (llvm::sys::findProgramByName(candidate))
      return CxxCompiler{{candidate}};

  const auto *host = llvm::find_if(architectures, std::mem_fn(&Architecture::isHost));
  if (const Command zig = findZig(); !zig.empty() && (foreign || host != std::end(architectures)))
    return zigFor({foreign ? foreign : *host, Platform::System::Glibc}, zig);
  return makeError("found no C++ compiler ({0}); install {1}, {2}, name one with --cxx, or use "
                   "`castnn compile --emit source`",
                   llvm::join(candidates, ", "), foreign ? foreign->crossCompilerPackage() : "g++",
                   zigAdvice);
}

} // namespace castnn
