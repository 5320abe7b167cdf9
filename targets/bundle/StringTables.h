// A model's strings, labels and metadata, as a bundle holds them.
#pragma once

#include "targets/bundle/Models.h"

#include "llvm/Support/raw_ostream.h"

namespace castnn {

bool holdsStrings(const TensorInfo &tensor);

/// The bytes of the runtime's `Dictionary`.
std::string packDictionary(llvm::ArrayRef<llvm::StringRef> strings);

/// Prints the runtime's `Strings`, and returns the expression that points to it.
std::string printStrings(llvm::raw_ostream &os, const BundleModel &model);

/// Prints the `castnn_model_metadata` that `metadataSymbol` names.
void printMetadata(llvm::raw_ostream &os, const BundleModel &model);
std::string metadataSymbol(const BundleModel &model);

/// `maxBytes` in C, where the size of a string's element is the platform's.
std::string maxBytesSource(const TensorInfo &tensor);
/// An initialiser for an array in C.
std::string labelsSource(llvm::ArrayRef<Label> labels);

} // namespace castnn
