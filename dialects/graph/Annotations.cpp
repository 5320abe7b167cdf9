#include "dialects/graph/Annotations.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace castnn::graph {

template <typename Element>
static bool isArrayOf(Attribute value) {
  auto array = dyn_cast<ArrayAttr>(value);
  return array && llvm::all_of(array, llvm::IsaPred<Element>);
}

static bool isDictionary(Operation *op, Attribute value,
                         function_ref<bool(NamedAttribute)> isEntry) {
  auto dictionary = dyn_cast<DictionaryAttr>(value);
  return isa<ModuleOp>(op) && dictionary && llvm::all_of(dictionary, isEntry);
}

void setMetadata(ModuleOp module, const Metadata &metadata) {
  mlir::Builder b(module);
  NamedAttrList fields;
  for (const auto &[key, member] : metadataTexts)
    if (!(metadata.*member).empty())
      fields.set(key, b.getStringAttr(metadata.*member));
  if (metadata.version != 0)
    fields.set("version", b.getI64IntegerAttr(metadata.version));
  SmallVector<StringRef> properties;
  for (const auto &[key, value] : metadata.properties)
    llvm::append_values(properties, key, value);
  if (!properties.empty())
    fields.set("properties", b.getStrArrayAttr(properties));
  if (!fields.empty())
    module->setAttr(metadataAttrName, b.getDictionaryAttr(fields));
}

Metadata metadataOf(ModuleOp module) {
  Metadata metadata;
  auto fields = module->getAttrOfType<DictionaryAttr>(metadataAttrName);
  if (!fields)
    return metadata;
  for (const auto &[key, member] : metadataTexts)
    if (auto text = fields.getAs<StringAttr>(key))
      metadata.*member = text.str();
  if (auto version = fields.getAs<IntegerAttr>("version"))
    metadata.version = version.getInt();
  if (auto list = fields.getAs<ArrayAttr>("properties"))
    for (unsigned key = 0; key < list.size(); key += 2)
      metadata.properties[cast<StringAttr>(list[key]).str()] =
          cast<StringAttr>(list[key + 1]).str();
  return metadata;
}

SmallVector<StringRef> knownStrings(ModuleOp module) {
  auto strings = module->getAttrOfType<ArrayAttr>(stringsAttrName);
  return strings ? llvm::to_vector(strings.getAsValueRange<StringAttr>())
                 : SmallVector<StringRef>();
}

bool isMetadata(Operation *op, Attribute value) {
  return isDictionary(op, value, [](NamedAttribute field) {
    Attribute part = field.getValue();
    if (field.getName() == "properties")
      return isArrayOf<StringAttr>(part) && cast<ArrayAttr>(part).size() % 2 == 0;
    return field.getName() == "version" ? isa<IntegerAttr>(part) : isa<StringAttr>(part);
  });
}

bool areKnownStrings(Operation *op, Attribute value) {
  return isa<ModuleOp>(op) && isArrayOf<StringAttr>(value) && !cast<ArrayAttr>(value).empty();
}

bool areLabels(Operation *op, Attribute value) {
  return isDictionary(op, value, [](NamedAttribute output) {
    return isArrayOf<StringAttr>(output.getValue()) || isArrayOf<IntegerAttr>(output.getValue());
  });
}

bool areMaps(Operation *op, Attribute value) {
  return isDictionary(op, value,
                      [](NamedAttribute input) { return isa<StringAttr>(input.getValue()); });
}

} // namespace castnn::graph
