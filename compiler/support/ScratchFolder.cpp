// Makes and removes temporary folders.
#include "compiler/support/ScratchFolder.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace fs = llvm::sys::fs;

namespace castnn {

std::string randomPath(const llvm::Twine &prefix) {
  llvm::SmallString<16> suffix;
  fs::createUniquePath("%%%%%%%%%%%%", suffix, /*MakeAbsolute=*/false);
  return (prefix + suffix).str();
}

llvm::Expected<std::unique_ptr<ScratchFolder>> ScratchFolder::create() {
  llvm::SmallString<128> parent;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  std::error_code failure = fs::make_absolute(parent);
  std::string folder = randomPath(parent + "/castnn-");
  if (!failure)
    failure = fs::create_directory(folder, /*IgnoreExisting=*/false, fs::owner_all);
  if (failure)
    return llvm::createStringError("cannot make a temporary folder in " + parent + ": " +
                                   failure.message());
  return std::unique_ptr<ScratchFolder>(new ScratchFolder(std::move(folder)));
}

ScratchFolder::~ScratchFolder() { std::ignore = fs::remove_directories(folder); }

} // namespace castnn
