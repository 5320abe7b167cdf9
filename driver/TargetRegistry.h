// Makes a target from its name.
#pragma once

#include "targets/common/Target.h"

#include "llvm/Support/Error.h"

#include <memory>

namespace castnn {

/// What `createTarget` takes. "native" is the best CPU target of this machine.
std::vector<llvm::StringRef> targetNames();

llvm::Expected<std::unique_ptr<Target>> createTarget(llvm::StringRef name,
                                                     const TargetOptions &options = {});

} // namespace castnn
