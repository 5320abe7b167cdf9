#include "compiler/select/ConvSelection.h"

#include "compiler/select/Counts.h"
#include "compiler/select/DirectSchedule.h"
#include "compiler/select/WinogradSchedule.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {

using Kind = ConvAlgorithm::Kind;

llvm::ArrayRef<ConvAlgorithm> convAlgorithms() {
  static constexpr ConvAlgorithm algorithms[] = {
      {"pointwise", Kind::Pointwise},
      {"depthwise", Kind::Window, {}, WindowKind::Depthwise},
      {"grouped", Kind::Window, {}, WindowKind::Grouped},
      {"dot", Kind::Window, {}, WindowKind::Dot},
      {"direct", Kind::Direct},
      {"winograd-f2x3", Kind::Winograd, {2, 3}},
      {"winograd-f4x3", Kind::Winograd, {4, 3}},
      {"winograd-f6x3", Kind::Winograd, {6, 3}},
      {"winograd-f2x5", Kind::Winograd, {2, 5}},
      {"winograd-f4x5", Kind::Winograd, {4, 5}},
      {"plain", Kind::Plain},
  };
  return algorithms;
}

const ConvAlgorithm *findConvAlgorithm(llvm::StringRef name) {
  for (const ConvAlgorithm &algorithm : convAlgorithms())
    if (algorithm.name == name)
      return &algorithm;
  return nullptr;
}

bool isValidConvRequest(llvm::StringRef request) {
  return request == "auto" || request == "winograd" || findConvAlgorithm(request) != nullptr;
}

static double multiplications(const ConvShape &shape) {
  return real(shape.batch * product(shape.outputSizes())) *
         real(shape.groups * shape.outputChannels * shape.inputChannels * shape.taps());
}

static std::optional<std::string> whyNotDirect(const ConvShape &shape, const InstructionSet &isa) {

  Shape box = scheduleDirect(shape, isa).box;
  if (!box.empty() && product(box) * shape.inputChannels * floatBytes > mostExtraBytes)
    return "a task would copy more than 64 MiB of padded input";
  return std::nullopt;
}

std::optional<std::string> whyNotApplicable(const ConvAlgorithm &algorithm, const ConvShape &shape,
                                            const InstructionSet &isa) {
  if (algorithm.kind == Kind::Plain)
    return std::nullopt;
  if (std::optional<std::string> reason = whyPlainOnly(shape))
    return reason;
  if (shape.takesPairs && (algorithm.kind == Kind::Window || algorithm.kind == Kind::Winograd))
    return "the input holds bfloat16s, for the dot product";
  switch (algorithm.kind) {
  case Kind::Pointwise:
    if (!shape.isPointwise())
      return "the window is not an unpadded 1x1";
    return std::nullopt;
  case Kind::Window: return whyNotWindow(algorithm.window, shape, isa);
  case Kind::Winograd: return whyNotWinograd(shape, algorithm.variant);
  default: return whyNotDirect(shape, isa);
  }
}

double estimateCycles(const ConvAlgorithm &algorithm, const ConvShape &shape,
                      const InstructionSet &isa) {
  switch (algorithm.kind) {
  case Kind::Plain: return multiplications(shape) * isa.fmaLatency;
  case Kind::Window: return windowCycles(shape, isa);
  case Kind::Winograd: return winogradCycles(shape, algorithm.variant, isa);
  default: return directCycles(shape, isa);
  }
}

static bool isRequested(const ConvAlgorithm &algorithm, llvm::StringRef request) {
  if (request == "direct")
    return algorithm.kind != Kind::Winograd && algorithm.kind != Kind::Plain;
  return algorithm.name == request || (request == "winograd" && algorithm.kind == Kind::Winograd);
}

/// Why an algorithm that applies is not a candidate unless it is requested.
static std::optional<std::string> whyUnwanted(const ConvAlgorithm &algorithm,
                                              const ConvShape &shape,
                                              const ConvPreference &preference) {
  if (algorithm.kind == Kind::Plain)
    return "it is the last resort";
  if (algorithm.kind != Kind::Winograd)
    return std::nullopt;
  if (preference.smallWeights && !shape.hasNarrowFilter)
    return "it makes the weights larger";
  constexpr double leastMultiplications = 500'000;
  if (multiplications(shape) < leastMultiplications)
    return "the layer is too small to trade accuracy for speed";
  return std::nullopt;
}

ConvChoice chooseConvAlgorithm(const ConvShape &shape, const InstructionSet &isa,
                               const ConvPreference &preference) {
  bool requestApplies = llvm::any_of(convAlgorithms(), [&](const ConvAlgorithm &algorithm) {
    return isRequested(algorithm, preference.request) && !whyNotApplicable(algorithm, shape, isa);
  });
  ConvChoice choice;
  std::vector<std::pair<double, const ConvAlgorithm *>> candidates;
  for (const ConvAlgorithm &algorithm : convAlgorithms()) {
    std::optional<std::string> reason = whyNotApplicable(algorithm, shape, isa);
    if (!reason && requestApplies && !isRequested(algorithm, preference.request))
      reason = preference.request + " was asked for";
    else if (!reason && !requestApplies && !(algorithm.kind == Kind::Plain && candidates.empty()))
      reason = whyUnwanted(algorithm, shape, preference);
    if (reason)
      choice.rejected.emplace_back(algorithm.name, *reason);
    else
      candidates.emplace_back(whyPlainOnly(shape) ? 0 : estimateCycles(algorithm, shape, isa),
                              &algorithm);
  }

  // Of equals, the first in the table wins: the more special one.
  llvm::sort(candidates);
  choice.algorithm = candidates.front().second;
  llvm::append_range(choice.candidates, llvm::make_second_range(candidates));
  for (auto [cycles, algorithm] : llvm::drop_begin(candidates))
    choice.rejected.emplace_back(
        algorithm->name,
        llvm::formatv("estimated at {0:f2} times the cycles", cycles / candidates.front().first));
  return choice;
}

} // namespace castnn
