// A bundle's inputs and outputs are tensors. A model's *composite* input or output, which is a
// sequence or an optional, becomes several of those: its *parts*.
#pragma once

#include "dialects/enums/EnumNames.h"

#include <string>

namespace castnn {

enum class PartRole : uint8_t {
  /// A bool scalar that says whether an optional holds anything. It comes first.
  Present,
  /// The tensor that an optional holds.
  Value,
  /// One tensor of a sequence.
  Item,
  /// An `int64` scalar that says how many of the items before it count.
  Length,
  /// All the items, along a new first axis.
  Stack,
  /// All the items, end to end along one of their own axes; and each one's size there, as `int64`.
  Joined,
  Sizes,
};

/// As in the manifest.
inline EnumNames namesOf(PartRole) {
  static constexpr llvm::StringLiteral names[] = {"present", "value",  "item", "length",
                                                  "stack",   "joined", "sizes"};
  return names;
}

struct PortPart {
  bool operator==(const PortPart &) const = default;

  /// Such as `x`, `x[2]` or `x.present`.
  std::string portName(size_t item = 0) const {
    if (role == PartRole::Item)
      return whole + "[" + std::to_string(item) + "]";
    bool holdsElements =
        role == PartRole::Value || role == PartRole::Stack || role == PartRole::Joined;
    return holdsElements ? whole : whole + "." + nameOf(role).str();
  }

  /// The composite's name in the model.
  std::string whole;
  PartRole role = PartRole::Value;
  /// Of `Joined`.
  int64_t axis = 0;
};

} // namespace castnn
