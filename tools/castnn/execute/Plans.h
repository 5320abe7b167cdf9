// Compiles a model as far as its plans, which OpenCL can run with no C++ compiler.
#pragma once

#include "driver/Compile.h"

namespace castnn::cli {

struct Plans {
  /// One for each set of shapes.
  std::vector<Plan> plans;
  /// The pool, written out.
  std::string weights;
};

/// Uses `target` in place of those that the options name.
llvm::Expected<Plans> compileToPlans(const CompileOptions &options, const Target &target);

} // namespace castnn::cli
