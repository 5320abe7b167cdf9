// What makes a bundle's WebAssembly usable from JavaScript: its exports, the description that it
// carries, and the loader with its types.
#pragma once

#include "targets/bundle/Bundle.h"
#include "targets/bundle/Staging.h"

namespace castnn {

/// An engine spills in an unrolled microkernel, and strength reduction takes the offsets out of
/// loads.
constexpr llvm::StringLiteral wasmKernelFlags = "-fno-unroll-loops -mllvm -disable-lsr";

/// For a module that imports nothing, and exports what the loader calls.
Command wasmLinkFlags(const Bundle &bundle);

/// Describes the models in a section of each of `modules`, and adds NAME.mjs and NAME.d.mts.
llvm::Error finishWasmModules(const Bundle &bundle, llvm::ArrayRef<std::string> modules,
                              Staging &staging);

} // namespace castnn
