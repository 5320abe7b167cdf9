// Prints and parses a `NamedEnum` as a parameter of an attribute.
#pragma once

#include "dialects/enums/EnumNames.h"

#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/StringExtras.h"

namespace castnn {

template <NamedEnum Enum>
mlir::FailureOr<Enum> parseEnum(mlir::AsmParser &parser) {
  llvm::SMLoc start = parser.getCurrentLocation();
  std::string name;
  if (parser.parseKeywordOrString(&name))
    return mlir::failure();
  if (std::optional<Enum> value = enumNamed<Enum>(name))
    return *value;
  return parser.emitError(start) << "'" << name << "' is none of "
                                 << llvm::join(namesOf(Enum()), ", ");
}

} // namespace castnn
