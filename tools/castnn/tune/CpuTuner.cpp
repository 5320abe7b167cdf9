// Holds two contests for each layer: among its algorithms, and among the winner's schedules.
// One build of the model tries a variant of every layer, so a few builds do for any model.
#include "compiler/support/Errors.h"
#include "targets/cpu/select/Tuning.h"
#include "tools/castnn/tune/TrialBuild.h"
#include "tools/castnn/tune/Tuners.h"

#include "llvm/TargetParser/Host.h"

using llvm::Error;
using llvm::StringRef;

namespace castnn::cli {
namespace {

/// Builds take turns, so that a change in the machine's speed favours none of them.
constexpr int turns = 5;
constexpr double noiseMargin = 0.03;

using Times = std::map<std::string, double>;
/// Whether a variant may challenge a layer's leader.
using Eligible = llvm::function_ref<bool(StringRef variant, StringRef leader)>;

class CpuTuner {
public:
  CpuTuner(const CompileOptions &options, const TuneSettings &settings, const TrialBuild &untuned)
      : options(options), settings(settings), untuned(untuned) {}

  /// Adds the layers that `known` lacks.
  Error tune(std::vector<LayerTrials> &known);

private:
  struct Entrant {
    /// Its other layers have their leaders.
    Choices challengers;
    TrialBuild build;
    Times seconds;
  };

  Error holdContest(Eligible eligible);
  Error enter(const Choices &challengers, std::vector<Entrant> &entrants);
  Error takeTurn(const TrialBuild &build, Times &least) const;
  Choices leaders() const;

  const CompileOptions &options;
  const TuneSettings &settings;
  const TrialBuild &untuned;
  std::map<std::string, LayerTrials> layers;
};

Choices CpuTuner::leaders() const {
  Choices choices;
  for (const auto &[key, layer] : layers)
    choices[key] = layer.fastest()->variant;
  return choices;
}

Error CpuTuner::takeTurn(const TrialBuild &build, Times &least) const {
  const RunSettings run{.threads = settings.threads,
                        .profilingSeconds = settings.secondsPerBuild / turns};
  for (const auto &[key, seconds] : TRY(build.time(run)))
    least[key] = least.contains(key) ? std::min(least[key], seconds) : seconds;
  return Error::success();
}

/// If the challengers do not give the right results together, finds those at fault by halving.
Error CpuTuner::enter(const Choices &challengers, std::vector<Entrant> &entrants) {
  Choices choices = challengers;
  choices.merge(leaders());
  llvm::Expected<TrialBuild> build = TrialBuild::create(options, settings.inputs, choices);
  const std::string failure =
      llvm::toString(build ? build->checkAgainst(untuned) : build.takeError());
  TRY(InterruptGuard::check());
  if (build && failure.empty()) {
    entrants.push_back({challengers, std::move(*build)});
  } else if (challengers.size() == 1) {
    const auto &[key, variant] = *challengers.begin();
    layers[key].trials.push_back(
        {.variant = variant, .failure = failure.empty() ? "it does not compile" : failure});
  } else {
    const auto middle = std::next(challengers.begin(), std::ssize(challengers) / 2);
    TRY(enter({challengers.begin(), middle}, entrants));
    TRY(enter({middle, challengers.end()}, entrants));
  }
  return Error::success();
}

Error CpuTuner::holdContest(Eligible eligible) {
  const Choices holders = leaders();
  std::vector<Choices> heats;
  for (const TrialBuild::Layer &layer : untuned.layers()) {
    if (!layers.contains(layer.key))
      continue;
    const size_t room = settings.variants - layers[layer.key].trials.size();
    const std::string &leader = holders.at(layer.key);
    size_t heat = 0;
    for (const std::string &variant : layer.variants)
      if (heat < room && variant != leader && eligible(variant, leader)) {
        heats.resize(std::max(heats.size(), heat + 1));
        heats[heat++][layer.key] = variant;
      }
  }
  if (heats.empty())
    return Error::success();

  std::optional<TrialBuild> tuned;
  if (llvm::any_of(llvm::make_second_range(layers),
                   [](const LayerTrials &layer) { return layer.fastest() != layer.trials.data(); }))
    tuned = TRY(TrialBuild::create(options, settings.inputs, holders));
  std::vector<Entrant> entrants;
  for (const Choices &heat : heats)
    TRY(enter(heat, entrants));

  Times holding;
  for (int turn = 0; turn < turns; ++turn) {
    TRY(takeTurn(tuned ? *tuned : untuned, holding));
    for (Entrant &entrant : entrants)
      TRY(takeTurn(entrant.build, entrant.seconds));
  }
  // The leader ran beside the challengers, and puts their times on the scale of the earlier ones.
  Times scales;
  for (const auto &[key, layer] : layers)
    if (holding.contains(key))
      scales[key] = layer.fastest()->microseconds / holding[key];
  for (Entrant &entrant : entrants)
    for (const auto &[key, variant] : entrant.challengers)
      if (scales.contains(key) && entrant.seconds.contains(key))
        layers[key].trials.push_back(
            {.variant = variant, .microseconds = entrant.seconds[key] * scales[key]});
  return Error::success();
}

Error CpuTuner::tune(std::vector<LayerTrials> &known) {
  Times seconds;
  for (int turn = 0; turn < turns && !untuned.layers().empty(); ++turn)
    TRY(takeTurn(untuned, seconds));
  for (const TrialBuild::Layer &layer : untuned.layers())
    if (seconds.contains(layer.key) &&
        llvm::none_of(known, [&](const LayerTrials &other) { return other.key == layer.key; }))
      layers[layer.key] = {layer.key,
                           {{.variant = layer.selected, .microseconds = seconds[layer.key] * 1e6}},
                           noiseMargin};

  TRY(holdContest(
      [](StringRef variant, StringRef) { return cpu::algorithmOfVariant(variant) == variant; }));
  TRY(holdContest([](StringRef variant, StringRef leader) {
    return cpu::algorithmOfVariant(variant) == leader;
  }));
  for (const TrialBuild::Layer &layer : untuned.layers())
    if (layers.contains(layer.key))
      known.push_back(layers[layer.key]);
  return Error::success();
}

} // namespace

llvm::Expected<Tuning> tuneCpu(const CompileOptions &options, const TuneSettings &settings) {
  Tuning tuning{.device = llvm::formatv("{0}, {1} thread{2}", llvm::sys::getHostCPUName(),
                                        settings.threads, settings.threads == 1 ? "" : "s")};
  for (const ImportOptions &shapes : options.imports) {
    CompileOptions single = options;
    single.imports = {shapes};
    const TrialBuild untuned = TRY(TrialBuild::create(single, settings.inputs, {}));
    tuning.target = untuned.target();
    // That build has given the notes about the model.
    single.report = withoutMessages(Message::Note, options.report);
    TRY(CpuTuner(single, settings, untuned).tune(tuning.layers));
  }
  return tuning;
}

} // namespace castnn::cli
