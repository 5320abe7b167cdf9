// Changes a model in ways that mostly keep its syntax, so that fuzzing reaches the operators.
#pragma once

#include "test/fuzz/Fuzzer.h"

namespace castnn::fuzz {

/// No protobuf message starts like this.
inline bool isText(llvm::StringRef model) { return model.starts_with("<"); }

std::string mutateModel(llvm::StringRef model, unsigned seed);

} // namespace castnn::fuzz
