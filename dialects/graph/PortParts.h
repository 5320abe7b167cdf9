// Records on a module which of its model's ports are parts of sequences and optionals.
#pragma once

#include "dialects/enums/PortPart.h"

#include "mlir/IR/BuiltinOps.h"

namespace castnn::graph {

/// From the importer. By a port's name: `[whole, role, axis]`.
constexpr llvm::StringLiteral inputPartsAttrName = "graph.input_parts";
constexpr llvm::StringLiteral outputPartsAttrName = "graph.output_parts";

/// `list` is one of the two names.
void setPart(mlir::ModuleOp module, llvm::StringRef list, llvm::StringRef port,
             const PortPart &part);
std::optional<PortPart> partOf(mlir::ModuleOp module, llvm::StringRef list, llvm::StringRef port);

bool hasParts(mlir::Operation *op, mlir::Attribute list);

} // namespace castnn::graph
