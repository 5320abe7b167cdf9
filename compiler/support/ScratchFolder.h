// Temporary folders and names. LLVM's functions for these replace each `%` anywhere in a path.
#pragma once

#include "llvm/Support/Error.h"

#include <memory>

namespace castnn {

/// `prefix`, and then random letters and digits.
std::string randomPath(const llvm::Twine &prefix);

/// A new folder in the system's temporary one. It is removed with its contents.
class ScratchFolder {
public:
  static llvm::Expected<std::unique_ptr<ScratchFolder>> create();
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;
  ~ScratchFolder();

  const std::string &path() const { return folder; }
  std::string path(const llvm::Twine &name) const { return (folder + "/" + name).str(); }

private:
  explicit ScratchFolder(std::string folder) : folder(std::move(folder)) {}

  std::string folder;
};

} // namespace castnn
