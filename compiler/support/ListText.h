// Lists in options, as people type them: 1,3 or [1, 3] or (1, 3) or (3,).
#pragma once

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"

namespace castnn {

inline llvm::StringRef withoutBrackets(llvm::StringRef text) {
  text = text.trim();
  for (const llvm::StringRef pair : {"[]", "()", "{}"})
    if (text.starts_with(pair.front()) && text.ends_with(pair.back()))
      return text.drop_front().drop_back().trim();
  return text;
}

/// There is at least one item, which may be empty.
inline llvm::SmallVector<llvm::StringRef> listItems(llvm::StringRef text) {
  text = withoutBrackets(text);
  text.consume_back(",");
  llvm::SmallVector<llvm::StringRef> items;
  for (const llvm::StringRef item : llvm::split(text, ','))
    items.push_back(item.trim());
  return items;
}

} // namespace castnn
