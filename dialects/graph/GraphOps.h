// The graph dialect; GraphOps.td describes its operations.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/graph/GraphDialect.h.inc"
#include "dialects/graph/GraphEnums.h.inc"
#include "dialects/graph/GraphInterfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttributes.h.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.h.inc"

namespace castnn::graph {

/// On the model's arguments and results: the ONNX name, and the `TensorProto.DataType` number.
constexpr llvm::StringLiteral nameAttrName = "graph.name";
constexpr llvm::StringLiteral dtypeAttrName = "graph.dtype";
/// On an argument or a result with elements of fewer than 8 bits, which is a vector of bytes as in
/// ONNX's `raw_data`: its own shape.
constexpr llvm::StringLiteral packedShapeAttrName = "graph.shape";
/// On an argument: the number of the result that may be the same buffer.
constexpr llvm::StringLiteral stateAttrName = "graph.state";
/// On a result that is no output of the model, and follows those that are: it holds the run-time
/// sizes (rank x i64) of the result with this number, whose elements are dense for those sizes.
constexpr llvm::StringLiteral extentsOfAttrName = "graph.extents_of";

/// From selection: the algorithm's name, and a dictionary of why each other one lost.
constexpr llvm::StringLiteral algorithmAttrName = "algorithm";
constexpr llvm::StringLiteral rejectedAttrName = "rejected";
constexpr llvm::StringLiteral plainAlgorithm = "plain";

/// From memory planning: a `#graph.place` for each result of an op that is no view or constant.
constexpr llvm::StringLiteral placesAttrName = "places";
/// From memory planning, on the model.
constexpr llvm::StringLiteral arenaBytesAttrName = "graph.arena_bytes";

inline mlir::RankedTensorType typeOf(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType());
}
inline llvm::ArrayRef<int64_t> shapeOf(mlir::Value tensor) { return typeOf(tensor).getShape(); }

/// The bytes that one element takes in memory.
int64_t elementBytes(mlir::Type element);
int64_t tensorBytes(mlir::RankedTensorType type);

/// Whether `region` computes scalars over a domain, as opposed to holding a graph of tensors.
bool isScalarRegion(mlir::Region &region);
/// The extents that a scalar region runs over.
llvm::SmallVector<int64_t> domainOf(mlir::Region &region);
/// The scalar region that `op` is in, at any depth; null if there is none.
mlir::Region *enclosingScalarRegion(mlir::Operation *op);
mlir::OperandRange yieldedBy(mlir::Region &region);

/// The tensors from outside that `op` uses, as operands or within its regions, each once.
llvm::SmallVector<mlir::Value> tensorsUsedBy(mlir::Operation *op);
/// The tensor under any number of views.
mlir::Value rootOf(mlir::Value tensor);

/// The zero point of a quantised convolution, matmul or pool; null for any other op.
mlir::IntegerAttr zeroPointOf(mlir::Operation *op);

/// The ONNX nodes that a location names, in order. A node is a `NameLoc`; fusion fuses locations.
llvm::SmallVector<llvm::StringRef> nodeNames(mlir::Location location);

} // namespace castnn::graph
