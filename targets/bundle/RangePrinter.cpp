// Prints the ranges of each plan's inputs, and the function that works out its table of sizes.
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {
namespace {

using castnn_runtime::maxRank;

/// Gives each atom a variable at its first use.
class SizePrinter {
public:
  SizePrinter(llvm::raw_ostream &os, const Plan &plan) : os(os), plan(plan) {}

  void print(const std::string &name) {
    os << "const char *" << name << "(int32_t *sizes) {\n";
    for (const SizeRequirement &requirement : plan.requirements) {
      const std::string margin = expression(requirement.margin);
      os << "  if (" << margin << " < 0)\n    return "
         << cStringLiteral(firstCharacters(requirement.reason, longestReason)) << ";\n";
    }
    // The rows of the inputs are given, and no one reads the rest of a row.
    for (size_t slot = plan.inputs.size() * maxRank; slot < plan.sizes.size(); ++slot) {
      const size_t output = slot / maxRank - plan.inputs.size();
      if (output < plan.outputs.size() && slot % maxRank >= plan.outputs[output].shape.size())
        continue;
      const std::string size = expression(plan.sizes[slot]);
      os << llvm::formatv("  sizes[{0}] = static_cast<int32_t>({1});\n", slot, size);
    }
    os << "  return nullptr;\n}\n";
  }

private:
  static constexpr size_t longestReason = 300;

  std::string expression(const SizeExpr &size) {
    return size.str([&](const SizeExpr::Atom &atom) { return variable(definition(atom)); });
  }

  std::string definition(const SizeExpr::Atom &atom) {
    if (atom.kind == SizeExpr::Atom::Kind::Symbol) {
      const auto given = llvm::find_if(plan.sizes, [&](const SizeExpr &size) {
        return size.asSymbol() && size.asSymbol()->symbol == atom.symbol;
      });
      const int64_t step = given->symbolRange().step;
      return llvm::formatv("sizes[{0}]{1}", given - plan.sizes.begin(),
                           step == 1 ? "" : " / " + std::to_string(step));
    }
    std::string operands = expression(atom.lhs);
    if (atom.kind != SizeExpr::Atom::Kind::PowerOfTwo)
      operands += ", " + expression(atom.rhs);
    return llvm::formatv("size::{0}({1})", atom.name(), operands);
  }

  std::string variable(const std::string &value) {
    auto [entry, isNew] = variables.try_emplace(value, "n" + std::to_string(variables.size()));
    if (isNew)
      os << "  const int64_t " << entry->second << " = " << value << ";\n";
    return entry->second;
  }

  llvm::raw_ostream &os;
  const Plan &plan;
  llvm::StringMap<std::string> variables;
};

std::string rangeRow(llvm::ArrayRef<SizeExpr> sizes) {
  auto textOf = [](const SizeExpr &size) {
    const SizeRange range = size.symbolRange();
    return llvm::formatv("{{{0}, {1}, {2}, {3}}", range.low, range.high, range.step,
                         size.asSymbol() ? int64_t{size.asSymbol()->symbol} : -1)
        .str();
  };
  return llvm::join(llvm::map_range(sizes, textOf), ", ");
}

} // namespace

std::string printRanges(llvm::raw_ostream &os, const Bundle &bundle) {
  if (bundle.sizeCount() == 0)
    return "nullptr";
  std::vector<std::string> variants;
  for (auto [index, plan] : llvm::enumerate(bundle.plans)) {
    if (plan.sizes.empty()) {
      variants.emplace_back("{nullptr, nullptr}");
      continue;
    }
    std::vector<std::string> rows;
    for (size_t input = 0; input < plan.inputs.size(); ++input)
      rows.push_back(rangeRow(llvm::ArrayRef(plan.sizes).slice(input * maxRank, maxRank)));
    os << "// For each axis of each input: low, high, step and symbol.\n";
    const std::string ranges = printArray(os, "castnn_range", "ranges" + llvm::Twine(index), rows);
    const std::string function = "workOutSizes" + std::to_string(index);
    SizePrinter(os << "static ", plan).print(function);
    variants.push_back(llvm::formatv("{{{0}, {1}}", ranges, function));
  }
  return printArray(os, "Ranges", "variantRanges", variants);
}

} // namespace castnn
