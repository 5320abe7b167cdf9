// What the importer writes on a module for the bundle's caller. No pass reads or changes it.
#pragma once

#include "compiler/support/Metadata.h"

#include "mlir/IR/BuiltinOps.h"

namespace castnn::graph {

/// A dictionary of the texts and the `version` of a `Metadata`. Its `properties` are an array of
/// keys and values in turn.
constexpr llvm::StringLiteral metadataAttrName = "graph.metadata";
/// If an input or an output holds strings: an array of those that the model knows. Each `i32` of
/// such a port is a position in it, or negative for another string.
constexpr llvm::StringLiteral stringsAttrName = "graph.strings";
/// By the name of an output that stands for a ZipMap, an array of strings or of integers.
constexpr llvm::StringLiteral labelsAttrName = "graph.labels";
/// By the name of an input that is the keys or the values of a map, the name of that.
constexpr llvm::StringLiteral mapsAttrName = "graph.maps";

void setMetadata(mlir::ModuleOp module, const Metadata &metadata);
Metadata metadataOf(mlir::ModuleOp module);
/// Empty if no port holds strings.
llvm::SmallVector<llvm::StringRef> knownStrings(mlir::ModuleOp module);

/// For the verifier: whether the attribute has the form above, and is on a module.
bool isMetadata(mlir::Operation *op, mlir::Attribute value);
bool areKnownStrings(mlir::Operation *op, mlir::Attribute value);
bool areLabels(mlir::Operation *op, mlir::Attribute value);
bool areMaps(mlir::Operation *op, mlir::Attribute value);

} // namespace castnn::graph
