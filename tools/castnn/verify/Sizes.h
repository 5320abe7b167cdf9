// The sizes at which `verify` tries a bundle with ranges.
#pragma once

#include "tools/castnn/execute/Job.h"

namespace castnn::cli {

/// The job's own shapes, and then, as far as the given ones leave a choice: the bottom of all
/// ranges, the top of each, sizes between, and the top of all. None comes twice.
std::vector<InputShapes> shapesToTry(const Job &job);

/// The `--shape` options that compile the model for the `shapes` of one run alone.
llvm::Expected<std::map<std::string, ShapeRange>> fixSizes(const CompileOptions &options,
                                                           const InputShapes &shapes);

} // namespace castnn::cli
