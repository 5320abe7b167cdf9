#include "targets/bundle/Platform.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/VersionTuple.h"

using llvm::StringRef;

namespace castnn {
namespace {

using System = Platform::System;

struct ArchitectureNames {
  const Architecture *architecture;
  llvm::StringLiteral own, zig, pattern;
};

// Both tables are searched in order, with patterns for text whose words are joined by `-`.
constexpr ArchitectureNames architectureNames[] = {
    {&x86Architecture, "x86_64", "x86_64", "x86-64|amd64|x64"},
    {&aarch64Architecture, "arm64", "aarch64", "(arm64|aarch64)(-v8)?"},
    {&armArchitecture, "armv7", "arm", "armv7[al]?|arm-v7|armhf|arm32|arm"},
    {&riscvArchitecture, "riscv64", "riscv64", "riscv64(gc)?"},
    {&wasmArchitecture, "wasm", "wasm32", "wasm(32)?"}};

struct SystemNames {
  System system;
  llvm::StringLiteral pattern;
  /// The oldest that Zig's headers and the runtime allow. Empty if none can be named.
  llvm::StringLiteral oldest;
};

constexpr SystemNames systemNames[] = {
    {System::Musl, "(linux-)?(musl(eabihf)?|musllinux(-1-[0-9])?|alpine)", ""},
    {System::Windows, "windows(-gnu)?|win|win64|mingw(32)?", ""},
    {System::Glibc, "linux(-glibc|-gnu(eabihf)?)?|manylinux(2014)?", "2.17"},
    {System::MacOS, "macosx?|mac|osx|darwin", "11.0"},
    {System::Wasi, "wasi(p1)?", ""}};

/// Takes the first run of whole words that matches out of `words`, which start and end with `-`.
bool take(std::string &words, StringRef pattern) {
  const llvm::Regex expression(("-(" + pattern + ")-").str());
  const bool matches = expression.match(words);
  words = expression.sub("-", words);
  return matches;
}

const ArchitectureNames &namesOf(const Architecture *architecture) {
  return *llvm::find_if(architectureNames, [&](const ArchitectureNames &names) {
    return names.architecture == architecture;
  });
}

StringRef oldestOf(const Platform &platform) {
  if (platform.system == System::Glibc && platform.architecture == &riscvArchitecture)
    return "2.27";
  return llvm::find_if(systemNames,
                       [&](const SystemNames &names) { return names.system == platform.system; })
      ->oldest;
}

bool exists(const Platform &platform) {
  if (platform.architecture == &wasmArchitecture || platform.system == System::Wasi)
    return platform.architecture == &wasmArchitecture && platform.system == System::Wasi;
  return platform.isLinux() || platform.architecture == &x86Architecture ||
         platform.architecture == &aarch64Architecture;
}

} // namespace

llvm::Expected<Platform> Platform::parse(StringRef text) {
  auto unknown = [&] {
    return makeError(
        "'{0}' is no platform; give macos-arm64, macos-x86_64, windows-x86_64, windows-arm64, "
        "wasm, or linux- with x86_64, arm64, armv7 or riscv64, and then -musl if it has no glibc",
        text);
  };
  llvm::SmallVector<StringRef> parts;
  const std::string lower = text.lower();
  llvm::SplitString(lower, parts, " \t-_/.");
  // A version may follow its word directly, as in glibc2.28.
  std::string words =
      llvm::Regex("-(glibc|macosx?)([0-9])").sub("-\\1-\\2", "-" + llvm::join(parts, "-") + "-");
  take(words, "unknown|pc|apple|w64");

  const auto *architecture = llvm::find_if(architectureNames, [&](const ArchitectureNames &names) {
    return take(words, names.pattern);
  });
  if (architecture == std::end(architectureNames))
    return unknown();
  if (architecture->architecture == &wasmArchitecture && words == "-")
    return wasmPlatform;
  const auto *system = llvm::find_if(
      systemNames, [&](const SystemNames &names) { return take(words, names.pattern); });
  if (system == std::end(systemNames))
    return unknown();

  Platform platform{architecture->architecture, system->system};
  std::ranges::replace(words, '-', '.');
  const StringRef rest = StringRef(words).trim('.');
  llvm::VersionTuple version, oldest;
  if (!exists(platform) ||
      (!rest.empty() && (version.tryParse(rest) || oldest.tryParse(oldestOf(platform)))))
    return unknown();
  if (version < oldest)
    return makeError("the oldest release for {0} is {1}", platform.name(), oldest.getAsString());
  if (!rest.empty())
    platform.version = llvm::formatv("{0}.{1}", version.getMajor(), version.getMinor().value_or(0));
  return platform;
}

std::string Platform::name() const {
  const std::string cpu = namesOf(architecture).own.str();
  switch (system) {
  case System::Glibc: return "linux-" + cpu + (version.empty() ? "" : "-glibc" + version);
  case System::Musl: return "linux-" + cpu + "-musl";
  case System::MacOS: return "macos-" + cpu + (version.empty() ? "" : "-" + version);
  case System::Windows: return "windows-" + cpu;
  case System::Wasi: return cpu;
  }
  llvm_unreachable("unknown system");
}

std::string Platform::zigTarget() const {
  const std::string cpu = namesOf(architecture).zig.str();
  const std::string abi = architecture == &armArchitecture ? "eabihf" : "";
  const std::string release = version.empty() ? oldestOf(*this).str() : version;
  switch (system) {
  case System::Glibc: return cpu + "-linux-gnu" + abi + "." + release;
  case System::Musl: return cpu + "-linux-musl" + abi;
  case System::MacOS: return cpu + "-macos." + release;
  case System::Windows: return cpu + "-windows-gnu";
  case System::Wasi: return cpu + "-wasi";
  }
  llvm_unreachable("unknown system");
}

} // namespace castnn
