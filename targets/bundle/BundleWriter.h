// Turns plans and their weights into a bundle: sources, manifest and libraries in one folder.
#pragma once

#include "dialects/enums/Precision.h"
#include "targets/bundle/Plan.h"
#include "targets/bundle/Platform.h"
#include "targets/bundle/WeightPool.h"

#include "llvm/Support/Error.h"

#include <functional>

namespace castnn {

struct BundleOptions {
  enum class Emit : uint8_t { Library, Source };
  enum class Weights : uint8_t {
    /// Inside the library, unless they are too large to link.
    Embedded,
    /// In a file that `create` maps.
    External,
  };

  /// The prefix of the bundle's files and symbols; see `checkBundleName`.
  std::string name;
  std::string folder;
  Emit emit = Emit::Library;
  /// What the libraries are for. When unset, whatever `cxx` builds for.
  std::optional<Platform> platform;
  /// The C++ compiler. When empty, the usual compiler or cross compiler for the plans' targets.
  std::string cxx;
  /// More flags for it, split into arguments as by a POSIX shell.
  std::string cxxflags;
  Weights weights = Weights::Embedded;
  /// The linker section of embedded weights. When empty, the one for read-only data.
  std::string weightsSection;
  /// What the plans were made with, for the manifest.
  Precision precision = Precision::Fp32;
  /// Lines that say where the sources came from. They may hold any text.
  std::vector<std::string> provenance;
  /// Receives remarks for the user.
  std::function<void(llvm::StringRef)> note;
  /// Is told what is under way.
  std::function<void(llvm::StringRef)> progress;
  /// Runs when the bundle is ready to replace the previous one, which an error leaves in place.
  std::function<llvm::Error()> beforePublishing;
};

/// `plans` come target by target, in order of preference, and each target has the same sets of
/// shapes in the same order. On failure the folder is left as it was.
llvm::Error writeBundle(const BundleOptions &options, llvm::ArrayRef<Plan> plans,
                        const WeightPool &weights);

/// Fails unless `name` is a C identifier whose header and functions hide none of the system's.
llvm::Error checkBundleName(llvm::StringRef name);
/// Such a name builds, but a function like `sem_destroy` then replaces the C library's.
bool sharesFunctionWithCLibrary(llvm::StringRef name);

/// A valid name made from the model's file name.
std::string defaultBundleName(llvm::StringRef modelPath);

} // namespace castnn
