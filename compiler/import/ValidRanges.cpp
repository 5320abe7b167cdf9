#include "compiler/import/ValidRanges.h"

namespace castnn::onnx {

SizeExpr ValidRanges::narrowed(const SizeExpr &declared) {
  const SizeExpr::Atom *atom = declared.asSymbol();
  if (!atom)
    return declared;
  auto entry = symbols.try_emplace(atom->symbol, Symbol{declared, declared.symbolRange()}).first;
  return SizeExpr::symbol(atom->symbol, entry->second.valid);
}

SizeExpr ValidRanges::declared(const SizeExpr &narrowed) const {
  const SizeExpr::Atom *atom = narrowed.asSymbol();
  return atom ? symbols.at(atom->symbol).declared : narrowed;
}

bool ValidRanges::raiseLow(unsigned id, SizeRange &range, const Requirement &requirement) {
  constexpr int64_t mostTrials = 1 << 16;
  bool hasOtherSymbol = false;
  auto holdsAt = [&](int64_t size) {
    return requirement.margin.evaluate([&](const SizeExpr::Atom &atom) {
      hasOtherSymbol |= atom.symbol != id;
      return size / range.step;
    }) >= 0;
  };
  // A symbol keeps two values, so that it stays one.
  int64_t last = std::min(range.high - range.step, range.low + mostTrials * range.step);
  int64_t low = range.low;
  while (low < last && !holdsAt(low) && !hasOtherSymbol)
    low += range.step;
  return holdsAt(low) && std::exchange(range.low, low) != low;
}

bool ValidRanges::narrow(ArrayRef<Requirement> requirements) {
  size_t known = exclusionList.size();
  for (const Requirement &requirement : requirements)
    for (auto &[id, symbol] : symbols)
      if (raiseLow(id, symbol.valid, requirement))
        exclusionList.push_back(requirement);
  return exclusionList.size() > known;
}

} // namespace castnn::onnx
