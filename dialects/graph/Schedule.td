// What the target-independent passes know of a target's schedules.
#ifndef CASTNN_SCHEDULE_TD
#define CASTNN_SCHEDULE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/Interfaces.td"

def Graph_Schedule : AttrInterface<"Schedule"> {
  let cppNamespace = "::castnn::graph";
  let description = [{
    How an op's algorithm is cut into tiles, cache blocks and tasks. Generators obey it. Its sizes
    are checked against the op's, and against the target, when kernels are generated.
  }];
  let methods = [
    InterfaceMethod<"Whether this is a kind of schedule that the op's algorithm takes.",
                    "bool", "suits", (ins "mlir::Operation *":$op)>,
    InterfaceMethod<"Whether the kernel can read an operand that has these strides.",
                    "bool", "acceptsStrides",
                    (ins "unsigned":$operand, "llvm::ArrayRef<int64_t>":$strides), [{}],
                    [{ return true; }]>
  ];
}

class ScheduleAttr<Dialect dialect, string name, string keyword, list<string> overridden = []>
    : AttrDef<dialect, name, [DeclareAttrInterfaceMethods<Graph_Schedule, overridden>]> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif
