// Names the values of the enums that the IR shares with code that is free of MLIR. Each such enum
// has a function `namesOf`, which lists its values' names in order.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <optional>

namespace castnn {

using EnumNames = llvm::ArrayRef<llvm::StringLiteral>;

template <typename Enum>
concept NamedEnum = requires(Enum value) { namesOf(value); };

template <NamedEnum Enum>
llvm::StringRef nameOf(Enum value) {
  return namesOf(value)[static_cast<size_t>(value)];
}

template <NamedEnum Enum>
std::optional<Enum> enumNamed(llvm::StringRef name) {
  EnumNames names = namesOf(Enum());
  const auto *found = llvm::find(names, name);
  if (found == names.end())
    return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

} // namespace castnn
