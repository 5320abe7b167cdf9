// Builds a bundle's sources into its static and shared libraries.
#pragma once

#include "targets/bundle/Bundle.h"
#include "targets/bundle/Staging.h"

namespace castnn {

/// The compiler that `--cxx` gave, or if it gave none, the usual one for this machine.
llvm::Expected<Command> findCompiler(llvm::StringRef given);

/// Compiles the `.cpp` files among `files`, which are in `staging` already, and adds the libraries.
llvm::Error buildLibraries(const Bundle &bundle, const BundleOptions &options,
                           llvm::ArrayRef<SourceFile> files, Staging &staging);

} // namespace castnn
