// The options that say how to compile a model, which most subcommands share.
#pragma once

#include "driver/Compile.h"
#include "tools/castnn/common/Options.h"

namespace castnn::cli {

class ModelOptions {
public:
  void addTo(OptionTable &table);

  /// Has one set of shapes for each combination of the `--dim` lists.
  llvm::Expected<CompileOptions> forModel(llvm::StringRef path) const;
  /// A bundle is compiled already, so for one the options that shape the result are refused.
  llvm::Expected<CompileOptions> forModelOrBundle(llvm::StringRef path,
                                                  const OptionTable &table) const;

private:
  void addInterfaceOptions(OptionTable &table);
  void addCodeOptions(OptionTable &table);
  llvm::Expected<std::vector<ImportOptions>> listedShapes() const;

  CompileOptions options;
  ImportOptions import;
  std::map<std::string, std::vector<ShapeRange>> shapes;
  std::vector<std::pair<std::string, ShapeRange>> dims;
};

/// `castnn::compile`, with a failure as an error that has been printed already.
llvm::Error compileAndReport(const CompileOptions &options);

} // namespace castnn::cli
