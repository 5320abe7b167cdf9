// Guesses which name a mistyped one stands for.
#include "compiler/support/Suggestion.h"

#include "llvm/ADT/Twine.h"

using llvm::StringRef;

namespace castnn {

std::string suggestion(StringRef name, llvm::ArrayRef<StringRef> known) {
  StringRef best;
  size_t bestDistance = std::max<size_t>(name.size() / 3, 2) + 1;
  for (StringRef candidate : known) {
    bool abbreviated = name.size() > 3 && candidate.contains_insensitive(name);
    size_t distance = abbreviated ? 1 : name.edit_distance_insensitive(candidate);
    if (distance < bestDistance && distance < candidate.size()) {
      best = candidate;
      bestDistance = distance;
    }
  }
  return best.empty() ? "" : ("; did you mean '" + best + "'?").str();
}

} // namespace castnn
