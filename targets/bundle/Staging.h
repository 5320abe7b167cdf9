// A hidden folder in which a bundle is made, and from which it replaces the previous one at once.
#pragma once

#include "compiler/support/Subprocess.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <memory>

namespace castnn {

class Staging {
public:
  /// Changes nothing in `folder`, which need not exist. Removes what killed compiles left behind.
  static llvm::Expected<std::unique_ptr<Staging>> create(llvm::StringRef folder);
  ~Staging();

  /// The absolute path of the bundle's folder.
  const std::string &folder() const { return destination; }
  /// For files that are no part of the bundle.
  std::string scratchFolder() const { return (link.empty() ? root : link) + "/scratch"; }
  /// Where a file of the bundle is until it is published.
  std::string path(llvm::StringRef name) const {
    return (link.empty() ? root : link) + "/new/" + name.str();
  }
  /// While `use` runs, those two are paths that any compiler and linker take.
  llvm::Error withPlainPaths(llvm::function_ref<llvm::Error()> use);

  /// Makes `name` part of the bundle, and returns the path to write it at.
  std::string add(llvm::StringRef name);
  llvm::Error write(llvm::StringRef name, llvm::function_ref<void(llvm::raw_ostream &)> print);
  const std::vector<std::string> &files() const { return names; }

  /// Moves the files into the bundle's folder, and removes those of the previous bundle of this
  /// name. Either all of that happens or none, even if the process is killed.
  llvm::Error publish(llvm::StringRef bundleName);

private:
  Staging() = default;

  /// First, so that a signal takes effect only after the folder is removed.
  InterruptGuard guard;
  std::string destination;
  std::string root;
  /// To `root`, within `withPlainPaths`.
  std::string link;
  /// A locked descriptor of `root`, which tells other compiles that it is in use.
  int lock = -1;
  std::vector<std::string> names;
};

} // namespace castnn
