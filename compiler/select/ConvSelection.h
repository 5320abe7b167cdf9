// Chooses a CPU's convolution algorithm. Any shape gives a choice, and a reason for each loser.
#pragma once

#include "compiler/select/ConvShape.h"
#include "compiler/select/InstructionSet.h"
#include "compiler/select/WindowSchedule.h"
#include "compiler/select/WinogradMatrices.h"

#include "llvm/ADT/StringRef.h"

namespace castnn {

struct ConvAlgorithm {
  enum class Kind : uint8_t { Plain, Direct, Pointwise, Window, Winograd };
  llvm::StringLiteral name;
  Kind kind;
  WinogradVariant variant = {};
  WindowKind window = {};
};

llvm::ArrayRef<ConvAlgorithm> convAlgorithms();
/// Null if there is none of that name.
const ConvAlgorithm *findConvAlgorithm(llvm::StringRef name);

/// Why `algorithm` cannot compute `shape`; defined for any numbers.
std::optional<std::string> whyNotApplicable(const ConvAlgorithm &algorithm, const ConvShape &shape,
                                            const InstructionSet &isa);
/// Estimated cycles on one core, for a shape that `algorithm` applies to.
double estimateCycles(const ConvAlgorithm &algorithm, const ConvShape &shape,
                      const InstructionSet &isa);

struct ConvPreference {
  /// "auto"; the family "direct" or "winograd"; or another algorithm's name.
  std::string request = "auto";
  /// Rules out algorithms that make the weights larger, unless they are requested.
  bool smallWeights = false;
};

bool isValidConvRequest(llvm::StringRef request);

struct ConvChoice {
  const ConvAlgorithm *algorithm = nullptr;
  /// Those that apply and are wanted, by their estimates; the first is `algorithm`.
  std::vector<const ConvAlgorithm *> candidates;
  /// The name of each other algorithm, and why it lost.
  std::vector<std::pair<std::string, std::string>> rejected;
};

ConvChoice chooseConvAlgorithm(const ConvShape &shape, const InstructionSet &isa,
                               const ConvPreference &preference = {});

} // namespace castnn
