// What the attributes and ops of several dialects are made of.
#ifndef CASTNN_PARAMETERS_TD
#define CASTNN_PARAMETERS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/Properties.td"

// An enum of dialects/enums.
class NamedEnumParameter<string type> : AttrParameter<type, ""> {
  let printer = "$_printer.printKeywordOrString(::castnn::nameOf($_self))";
  let parser = "::castnn::parseEnum<" # type # ">($_parser)";
}

def FlagParameter : DefaultValuedParameter<"bool", "false">;
// How many tasks, splits or the like; one unless it is given.
def CountParameter : DefaultValuedParameter<"int64_t", "1">;

// On an op that holds elements; see Blobs.h. It has no syntax.
def BlobLeaseProperty : Property<"::castnn::graph::BlobLease"> {
  let interfaceType = "const ::castnn::graph::BlobLease &";
  let convertToAttribute = "return ::mlir::UnitAttr::get($_ctxt);";
  let convertFromAttribute = "return ::mlir::success();";
  let readFromMlirBytecode = "(void)$_storage;";
  let writeToMlirBytecode = "(void)$_storage;";
  let hashProperty = "::llvm::hash_code(0)";
  let defaultValue = "{}";
}

#endif
