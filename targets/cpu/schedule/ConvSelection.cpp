#include "targets/cpu/schedule/ConvSelection.h"

#include "compiler/support/Counts.h"
#include "targets/cpu/schedule/DirectSchedule.h"
#include "targets/cpu/schedule/TapSchedule.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {

static double multiplications(const ConvShape &shape) {
  return real(shape.batch * product(shape.outputSizes())) *
         real(shape.groups * shape.outputChannels * shape.inputChannels * shape.taps());
}

static std::optional<std::string> whyNotDirect(const ConvShape &shape, const InstructionSet &isa) {
  Shape slab = scheduleDirect(shape, isa).slab;
  if (!slab.empty() && product(slab) * shape.inputChannels * floatBytes > mostExtraBytes)
    return "a task would copy more than 64 MiB of padded input";
  return std::nullopt;
}

std::optional<std::string> whyNotApplicable(Algorithm algorithm, const ConvShape &shape,
                                            const InstructionSet &isa) {
  if (algorithm == Algorithm::Plain)
    return std::nullopt;
  if (std::optional<std::string> reason = whyPlainOnly(shape))
    return reason;
  if (shape.hasBf16Operands && (isSlidingWindow(algorithm) || isWinograd(algorithm)))
    return "the input holds bf16, for the dot product";
  if (isSlidingWindow(algorithm))
    return whyNotWindow(windowKindOf(algorithm), shape, isa);
  if (isWinograd(algorithm))
    return whyNotWinograd(shape, winogradVariantOf(algorithm));
  if (algorithm == Algorithm::Direct)
    return whyNotDirect(shape, isa);
  if (!shape.isPointwise())
    return "the window is not an unpadded 1x1";
  return std::nullopt;
}

double estimateCycles(Algorithm algorithm, const ConvShape &shape, const InstructionSet &isa) {
  if (shape.varies())
    return estimateCycles(algorithm, shape.typical(), isa);
  if (algorithm == Algorithm::Plain)
    return multiplications(shape) * isa.fmaLatency;
  if (isWinograd(algorithm))
    return winogradCycles(shape, winogradVariantOf(algorithm), isa);
  if (isSlidingWindow(algorithm))
    return windowCycles(shape, isa);
  return std::min(directCycles(shape, isa), tapCycles(shape, isa));
}

/// Why an algorithm that applies is not a candidate unless it is requested.
static std::optional<std::string> whyUnwanted(Algorithm algorithm, const ConvShape &shape) {
  if (algorithm == Algorithm::Plain)
    return "it is the last resort";
  if (!isWinograd(algorithm))
    return std::nullopt;
  constexpr double leastMultiplications = 500'000;
  if (multiplications(shape) < leastMultiplications)
    return "the layer is too small to trade accuracy for speed";
  return std::nullopt;
}

ConvChoice chooseConvAlgorithm(const ConvShape &shape, const InstructionSet &isa,
                               const ConvPreference &preference) {
  bool requestApplies = llvm::any_of(convAlgorithms, [&](Algorithm algorithm) {
    return preference.request.asksFor(algorithm) && !whyNotApplicable(algorithm, shape, isa);
  });
  ConvChoice choice;
  std::vector<std::pair<double, Algorithm>> candidates;
  for (Algorithm algorithm : convAlgorithms) {
    std::optional<std::string> reason = whyNotApplicable(algorithm, shape, isa);
    if (!reason && requestApplies && !preference.request.asksFor(algorithm))
      reason = (preference.request.name() + " was asked for").str();
    else if (!reason && !requestApplies && !(algorithm == Algorithm::Plain && candidates.empty()))
      reason = whyUnwanted(algorithm, shape.typical());
    if (reason)
      choice.rejected.emplace_back(nameOf(algorithm), *reason);
    else
      candidates.emplace_back(whyPlainOnly(shape) ? 0 : estimateCycles(algorithm, shape, isa),
                              algorithm);
  }

  // Of equals the first in `Algorithm` wins, which is the more special one.
  llvm::sort(candidates);
  choice.algorithm = candidates.front().second;
  llvm::append_range(choice.candidates, llvm::make_second_range(candidates));
  for (auto [cycles, algorithm] : llvm::drop_begin(candidates))
    choice.rejected.emplace_back(
        nameOf(algorithm),
        llvm::formatv("estimated at {0:f2} times the cycles", cycles / candidates.front().first));
  return choice;
}

} // namespace castnn
