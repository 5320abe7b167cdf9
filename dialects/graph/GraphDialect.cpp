// Registers the graph dialect, and holds its generated definitions.
#include "dialects/graph/GraphOps.h"

#include "dialects/graph/TreeOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

/// An alias would not parse: `%x #map` reads as one of the results of `%x`.
static void printInlineMap(mlir::OpAsmPrinter &printer, mlir::Operation *,
                           mlir::AffineMapAttr map) {
  printer << "affine_map<" << map.getValue() << ">";
}

static mlir::ParseResult parseInlineMap(mlir::OpAsmParser &parser, mlir::AffineMapAttr &map) {
  return parser.parseAttribute(map);
}

#include "dialects/graph/GraphDialect.cpp.inc"
#include "dialects/graph/GraphEnums.cpp.inc"
#include "dialects/graph/GraphInterfaces.cpp.inc"
#include "dialects/graph/Schedule.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.cpp.inc"

void castnn::graph::GraphDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/graph/GraphAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/graph/GraphOps.cpp.inc"
      >();
  addOperations<TreesOp>();
}
