// The printers of a bundle's generated files.
#pragma once

#include "targets/bundle/Bundle.h"

namespace castnn {

/// NAME.h. `declarations` are the backends' further entry points.
std::string printHeader(const Bundle &bundle, llvm::StringRef declarations);

/// NAME.cpp: the tables and the C API.
std::string printEntryPoints(const Bundle &bundle);

/// The part of NAME.cpp that defines one CPU target's backend.
void printCpuTables(llvm::raw_ostream &os, const BundleTarget &target,
                    llvm::ArrayRef<BundleModel> models);

/// The part of NAME.cpp that describes the models, and ends in the array `models`.
void printModelTables(llvm::raw_ostream &os, const Bundle &bundle);

/// The part of that which says how each plan's sizes vary. Returns the array's name, or null's.
std::string printRanges(llvm::raw_ostream &os, const BundleModel &model);

/// A function of the C API that belongs to one model.
struct ModelFunction {
  /// For the header. Empty if that of the function before covers it.
  std::string comment;
  std::string signature;
  /// For NAME.cpp.
  std::string body;
};

/// `parameters` name the model's inputs and then its outputs.
std::vector<ModelFunction> functionsOf(const Bundle &bundle, size_t model,
                                       llvm::ArrayRef<std::string> parameters);

/// The declarations of one CPU target's kernels.
void printKernelDeclarations(llvm::raw_ostream &os, const BundleTarget &target);

/// NAME_weights.cpp, which has the assembler include the weights file.
std::string printWeightsSource(const Bundle &bundle);

/// NAME.json. `files` are the others in the bundle.
std::string printManifest(const Bundle &bundle, llvm::ArrayRef<std::string> files);

/// The part of that which the loader of a WebAssembly module needs, with every model in a list.
std::string printInterface(const Bundle &bundle);

std::string printCMakeLists(const Bundle &bundle, llvm::ArrayRef<SourceFile> files);

/// One of the files in runtime/, or empty.
llvm::StringRef runtimeFile(llvm::StringRef name);

} // namespace castnn
