// Recognises castnn's files by the mark at their start, and reads which ones a bundle has.
#include "targets/bundle/Ownership.h"

#include "compiler/support/JsonFile.h"
#include "targets/bundle/Bundle.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fstream>
#include <set>

namespace castnn {
namespace {

namespace fs = llvm::sys::fs;

bool hasMark(const std::string &path) {
  char start[64] = {};
  if (fs::is_regular_file(path))
    std::ifstream(path, std::ios::binary).read(start, sizeof start);
  return llvm::StringRef(start, sizeof start).contains(ownershipMark);
}

/// The `files` of a manifest, or none if `path` is not one.
std::set<std::string> listedFiles(const std::string &path) {
  if (!hasMark(path))
    return {};
  const std::optional<llvm::json::Object> manifest =
      llvm::expectedToOptional(parseFile(path, parseJsonObject));
  const llvm::json::Array *files = manifest ? manifest->getArray("files") : nullptr;
  if (!files)
    return {};
  std::set<std::string> names;
  for (const llvm::json::Value &file : *files)
    if (const std::optional<llvm::StringRef> name = file.getAsString();
        name && !name->contains('/'))
      names.insert(name->str());
  return names;
}

/// Bundles in one folder share the runtime's headers.
std::set<std::string> filesOfOtherBundles(const std::string &folder, llvm::StringRef manifest) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const llvm::StringRef name = llvm::sys::path::filename(entry->path());
    if (name.ends_with(".json") && name != manifest)
      names.merge(listedFiles(entry->path()));
  }
  return names;
}

} // namespace

bool pathExists(const std::string &path) {
  fs::file_status status;
  return !fs::status(path, status, /*follow=*/false);
}

llvm::Expected<std::vector<std::string>> filesToReplace(const std::string &folder,
                                                        llvm::StringRef bundleName,
                                                        llvm::ArrayRef<std::string> newFiles) {
  const std::string name = bundleName.str();
  auto pathOf = [&](const std::string &file) { return folder + "/" + file; };
  const std::set<std::string> previous = listedFiles(pathOf(name + ".json"));
  auto isOurs = [&](const std::string &file) {
    if (hasMark(pathOf(file)))
      return true;
    // Libraries carry no mark. A build tool's `clean` may have removed the manifest that lists
    // them.
    const bool isLibrary =
        llvm::StringRef(file).starts_with("lib" + name + ".") ||
        llvm::is_contained({name + ".dll", name + ".wasm", name + ".relaxed.wasm"}, file);
    return isLibrary && fs::is_regular_file(pathOf(file)) &&
           (previous.contains(file) || (previous.empty() && hasMark(pathOf(name + ".cpp"))));
  };

  std::vector<std::string> files;
  for (const std::string &file : newFiles) {
    if (!pathExists(pathOf(file)))
      continue;
    if (!isOurs(file))
      return llvm::createStringError("'" + pathOf(file) +
                                     "' is in the way, and castnn did not write it; move it, or "
                                     "give the bundle a folder of its own with -o");
    files.push_back(file);
  }
  const std::set<std::string> shared = filesOfOtherBundles(folder, name + ".json");
  for (const std::string &file : previous)
    if (!llvm::is_contained(newFiles, file) && !shared.contains(file) && isOurs(file))
      files.push_back(file);
  return files;
}

} // namespace castnn
