// The strings that a model knows. In the IR a string is an `i32`: its id in this dictionary.
//
// A run gives negative ids to the other strings among its inputs, and one id to equal ones. So two
// strings are equal exactly if their ids are, and the order of ids means nothing.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"

#include <vector>

namespace castnn::onnx {

class StringDictionary {
public:
  /// The empty string is 0, since it is to strings what 0 is to numbers, as in Pad.
  StringDictionary() { idOf(""); }

  /// Adds `text` if it is new.
  int64_t idOf(llvm::StringRef text) {
    auto [entry, isNew] = ids.try_emplace(text, std::ssize(strings));
    if (isNew)
      strings.push_back(entry->getKey());
    return entry->second;
  }

  /// By id.
  llvm::ArrayRef<llvm::StringRef> all() const { return strings; }

private:
  llvm::StringMap<int64_t> ids;
  std::vector<llvm::StringRef> strings;
};

} // namespace castnn::onnx
