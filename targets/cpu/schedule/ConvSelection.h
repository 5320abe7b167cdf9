// Chooses a CPU's convolution algorithm. Any shape gives a choice, and a reason for each loser.
#pragma once

#include "compiler/shapes/ConvRequest.h"
#include "compiler/shapes/ConvShape.h"
#include "compiler/shapes/WinogradMatrices.h"
#include "targets/cpu/isa/InstructionSet.h"
#include "targets/cpu/schedule/WindowSchedule.h"

namespace castnn {

constexpr Algorithm convAlgorithms[] = {
    Algorithm::Pointwise,    Algorithm::Depthwise,    Algorithm::Grouped,
    Algorithm::Dot,          Algorithm::Direct,       Algorithm::WinogradF2x3,
    Algorithm::WinogradF4x3, Algorithm::WinogradF6x3, Algorithm::WinogradF2x5,
    Algorithm::WinogradF4x5, Algorithm::Plain};

/// Why `algorithm` cannot compute `shape`; defined for any numbers.
std::optional<std::string> whyNotApplicable(Algorithm algorithm, const ConvShape &shape,
                                            const InstructionSet &isa);
/// Estimated cycles on one core, for a shape that `algorithm` applies to.
double estimateCycles(Algorithm algorithm, const ConvShape &shape, const InstructionSet &isa);

struct ConvPreference {
  ConvRequest request;
};

struct ConvChoice {
  Algorithm algorithm = Algorithm::Plain;
  /// Those that apply and are wanted, by their estimates; the first is `algorithm`.
  std::vector<Algorithm> candidates;
  /// The name of each other algorithm, and why it lost.
  std::vector<std::pair<std::string, std::string>> rejected;
};

ConvChoice chooseConvAlgorithm(const ConvShape &shape, const InstructionSet &isa,
                               const ConvPreference &preference = {});

} // namespace castnn
