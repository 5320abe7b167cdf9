// Lists the model, its side files and the files that options name.
#include "tools/castnn/FilesRead.h"

#include "compiler/import/onnx/Errors.h"
#include "tools/castnn/Files.h"
#include "tools/castnn/ModelSummary.h"
#include "tools/pipeline/Compile.h"

#include "llvm/Support/FileSystem.h"

namespace fs = llvm::sys::fs;

namespace castnn::cli {

/// A constant's value may be a number, and so no file.
static std::vector<std::string> partsOfModel(const CompileOptions &options,
                                             const ModelSummary &model) {
  std::vector<std::string> parts = {options.modelPath};
  llvm::append_range(parts, model.sideFiles);
  llvm::append_range(parts, llvm::make_second_range(options.imports.front().consts));
  return parts;
}

llvm::Expected<std::vector<std::string>> filesRead(const CompileOptions &options) {
  std::vector<std::string> named = partsOfModel(options, TRY(summarizeModel(options.modelPath)));
  llvm::append_values(named, options.target.tuningRecord, options.target.deviceProfile);
  std::vector<std::string> files;
  for (const std::string &name : named)
    if (fs::is_regular_file(name))
      files.push_back(absolutePath(name));
  return files;
}

llvm::Error checkOutputFile(llvm::StringRef path, const CompileOptions &options) {
  if (path.empty())
    return llvm::Error::success();
  if (fs::is_regular_file(path)) {
    // A bundle has no summary, and a model that cannot be read is reported by the command.
    const ModelSummary model =
        llvm::expectedToOptional(summarizeModel(options.modelPath)).value_or(ModelSummary());
    for (const std::string &part : partsOfModel(options, model))
      if (fs::equivalent(path, part))
        return onnx::makeError("writing {0} would destroy {1}; name another file", path,
                               part == options.modelPath ? "the model" : "the model's data");
  }
  return checkWritable(path);
}

} // namespace castnn::cli
