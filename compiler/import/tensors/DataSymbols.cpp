#include "compiler/import/tensors/DataSymbols.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/support/ShellWord.h"

#include "llvm/ADT/StringExtras.h"

namespace castnn::onnx {

constexpr unsigned firstUnknown = 1 << 30;

SizeExpr DataSymbols::add(Interval range, bool isBoundByOption) {
  unsigned symbol = firstDataSymbol + count++;
  if (isBoundByOption)
    boundByOption.insert(symbol);
  return inScope.emplace_back(SizeExpr::symbol(symbol, {range.min, range.max})).symbol;
}

bool DataSymbols::areInScope(const SizeExpr &size) const {
  return llvm::all_of(size.dataSymbols(), [&](unsigned symbol) {
    return llvm::any_of(
        inScope, [&](const Entry &entry) { return entry.symbol.asSymbol()->symbol == symbol; });
  });
}

std::optional<SizeExpr> DataSymbols::withFormula(const SizeExpr &formula) const {
  for (const Entry &entry : inScope)
    if (entry.formula == formula)
      return entry.symbol;
  return std::nullopt;
}

SizeExpr DataSymbols::unknown(mlir::Value tensor, ArrayRef<int64_t> at) {
  mlir::Type type = graph::typeOf(tensor).getElementType();
  // A tensor that has been erased may leave its address to one of another type.
  std::tuple key(tensor.getAsOpaquePointer(), type.getAsOpaquePointer(), Shape(at));
  unsigned symbol = unknowns.try_emplace(key, firstUnknown + unknowns.size()).first->second;
  unsigned bits = std::min(type.getIntOrFloatBitWidth(), 54U);
  return SizeExpr::symbol(symbol, bits == 1 ? SizeRange(0, 1)
                                            : SizeRange(llvm::minIntN(bits), llvm::maxIntN(bits)));
}

Expected<SizeBound> DataSymbols::boundFor(int64_t found, const SizeExpr &limit) {
  std::string name;
  std::optional<int64_t> given;
  for (const std::string &output : outputNames) {
    if (output.empty())
      continue;
    sizedValues.insert(output);
    auto own = options->bounds.find(output);
    if (own != options->bounds.end() && (!given || own->second > *given))
      std::tie(name, given) = *own;
    else if (name.empty())
      name = output;
  }
  auto isBound = [&](unsigned symbol) { return boundByOption.contains(symbol); };
  if (!given && (found >= maxElements || llvm::none_of(limit.dataSymbols(), isBound)))
    given = options->bound;
  if (given && *given < found)
    return SizeBound{*given, name};
  if (found < maxElements)
    return SizeBound{found};
  return makeError(
      "the data decides a size of '{0}', and the model shows no bound for it; give the "
      "most that it may be with --bound N, or for this value alone with --bound {1}",
      name, shellWord(name + "=N"));
}

Error DataSymbols::checkBounds() const {
  for (const auto &[name, most] : options->bounds) {
    if (sizedValues.contains(name))
      continue;
    if (sizedValues.empty())
      return makeError("--bound names '{0}', but the data decides no size in this model", name);
    constexpr size_t mostListed = 12;
    auto listed = llvm::to_vector_of<StringRef>(sizedValues);
    return makeError(
        "--bound names '{0}', which is no value at which the data decides a size; those "
        "are '{1}'{2}",
        name, llvm::join(ArrayRef(listed).take_front(mostListed), "', '"),
        listed.size() > mostListed ? " and more" : "");
  }
  return Error::success();
}

} // namespace castnn::onnx
