// The graph dialect's attributes and interfaces.
#ifndef CASTNN_GRAPH_BASE_TD
#define CASTNN_GRAPH_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::castnn::graph";
  let summary = "A network as a few operations on tensors of static shape";
  let description = [{
    A model is one `func.func`. Integers are signless, as in `arith`; a bool is an `i1` that takes
    a byte. A scalar region holds `arith`, `math` and `scf` ops and reads tensors from outside
    itself, so fusing two operations is copying one region into the other. The region's *domain*
    is the index space that it runs over.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::math::MathDialect",
                           "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect"];
  let useDefaultAttributePrinterParser = 1;
}

def Graph_Combiner : I32EnumAttr<"Combiner", "how a reduction joins two values", [
    I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Product", 1, "product">,
    I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">,
    I32EnumAttrCase<"UnsignedMax", 4, "unsigned_max">,
    I32EnumAttrCase<"UnsignedMin", 5, "unsigned_min">]> {
  let cppNamespace = "::castnn::graph";
}

def Graph_Fault : I32EnumAttr<"Fault", "why a run fails; the runtime uses the same numbers", [
    I32EnumAttrCase<"IndexOutOfRange", 1, "index_out_of_range">,
    I32EnumAttrCase<"BoundExceeded", 2, "bound_exceeded">,
    I32EnumAttrCase<"InvalidValue", 3, "invalid_value">]> {
  let cppNamespace = "::castnn::graph";
}

def Graph_Space : I32EnumAttr<"Space", "the memory that holds a tensor", [
    I32EnumAttrCase<"Input", 0, "input">, I32EnumAttrCase<"Output", 1, "output">,
    I32EnumAttrCase<"Arena", 2, "arena">]> {
  let cppNamespace = "::castnn::graph";
  let genSpecializedAttr = 0;
}

def Graph_PlaceAttr : AttrDef<Graph_Dialect, "Place"> {
  let mnemonic = "place";
  let summary = "Where the memory plan put a tensor";
  let description = [{
    `index` says which input or output, and is 0 in the arena. `offset` is in bytes and `strides`
    are in elements.
  }];
  let parameters = (ins EnumParameter<Graph_Space>:$space, "int64_t":$index, "int64_t":$offset,
                        "mlir::DenseI64ArrayAttr":$strides);
  let assemblyFormat = "`<` $space $index `,` `offset` $offset `,` `strides` $strides `>`";
}

def Graph_NarrowAttr : AttrDef<Graph_Dialect, "Narrow", [ElementsAttrInterface]> {
  let mnemonic = "narrow";
  let summary = "The `f32` elements of a constant, stored in fewer bits";
  let description = [{
    `codes` has the constant's shape. It holds 16-bit floats, which are the elements, or signed
    bytes, each of which stands for `(code - zero point) * scale`. Then `scales`, and `zero_points`
    unless all are 0, hold an `f32` for each block of `blocks` elements.

    Code that does not know this attribute sees a constant of `f32`. A kernel that knows it widens
    the codes as it runs.
  }];
  let parameters = (ins AttributeSelfTypeParameter<"", "mlir::ShapedType">:$type,
                        "mlir::ElementsAttr":$codes,
                        OptionalParameter<"mlir::DenseI64ArrayAttr">:$blocks,
                        OptionalParameter<"mlir::ElementsAttr">:$scales,
                        OptionalParameter<"mlir::ElementsAttr">:$zero_points);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Graph_ProducerOp : OpInterface<"ProducerOp"> {
  let cppNamespace = "::castnn::graph";
  let description = [{
    An operation with one result, each element of which is yielded by a scalar region whose domain
    is the result's shape. The region's argument, if it has one, is the value that the operation
    itself computed for that element.
  }];
  let methods = [
    InterfaceMethod<"The region that yields each element of the result.",
                    "mlir::Region &", "getElementRegion", (ins), [{}],
                    [{ return $_op->getRegions().back(); }]>,
    InterfaceMethod<"The type of that region's argument; null for a map, which has none.",
                    "mlir::Type", "getComputedType", (ins), [{}], [{
      mlir::Region &region = $_op->getRegions().back();
      return region.args_empty() ? mlir::Type() : region.getArgument(0).getType();
    }]>,
    InterfaceMethod<"The type of the result.", "mlir::RankedTensorType", "getTensorType", (ins),
                    [{}], [{
      return llvm::cast<mlir::RankedTensorType>($_op->getResult(0).getType());
    }]>
  ];
}

#endif
