#include "dialects/graph/PortParts.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace castnn::graph {

static std::optional<PortPart> readPart(Attribute entry) {
  auto fields = dyn_cast_or_null<ArrayAttr>(entry);
  if (!fields || fields.size() != 3)
    return std::nullopt;
  auto whole = dyn_cast<StringAttr>(fields[0]);
  auto roleName = dyn_cast<StringAttr>(fields[1]);
  auto axis = dyn_cast<IntegerAttr>(fields[2]);
  std::optional<PartRole> role = roleName ? enumNamed<PartRole>(roleName) : std::nullopt;
  if (!whole || !role || !axis)
    return std::nullopt;
  return PortPart{whole.str(), *role, axis.getValue().getSExtValue()};
}

void setPart(ModuleOp module, StringRef list, StringRef port, const PortPart &part) {
  mlir::Builder b(module.getContext());
  NamedAttrList entries(module->getAttrOfType<DictionaryAttr>(list));
  entries.set(port, b.getArrayAttr({b.getStringAttr(part.whole), b.getStringAttr(nameOf(part.role)),
                                    b.getI64IntegerAttr(part.axis)}));
  module->setAttr(list, entries.getDictionary(b.getContext()));
}

std::optional<PortPart> partOf(ModuleOp module, StringRef list, StringRef port) {
  auto entries = module->getAttrOfType<DictionaryAttr>(list);
  return entries ? readPart(entries.get(port)) : std::nullopt;
}

bool hasParts(Operation *op, Attribute list) {
  auto entries = dyn_cast<DictionaryAttr>(list);
  return isa<ModuleOp>(op) && entries && llvm::all_of(entries, [](NamedAttribute entry) {
           return readPart(entry.getValue()).has_value();
         });
}

} // namespace castnn::graph
