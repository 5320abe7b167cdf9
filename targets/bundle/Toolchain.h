// Builds a bundle's sources into its static library, and its shared one or WebAssembly modules.
#pragma once

#include "targets/bundle/Bundle.h"
#include "targets/bundle/Staging.h"

namespace castnn {

/// Compiles the `.cpp` files among `files`, which are in `staging` already, and adds the libraries.
llvm::Error buildLibraries(const Bundle &bundle, const BundleOptions &options,
                           llvm::ArrayRef<SourceFile> files, Staging &staging);

} // namespace castnn
