// Samples the ranges of a bundle, and turns one sample into options for the evaluator.
#include "tools/castnn/verify/Sizes.h"

#include "compiler/import/onnx/CallerValues.h"
#include "compiler/import/onnx/Inputs.h"
#include "compiler/import/onnx/Schedule.h"
#include "compiler/support/Errors.h"
#include "compiler/support/JsonFile.h"

#include <random>

namespace castnn::cli {

static void addSamples(const Variant &variant, const Inputs &sources,
                       std::vector<InputShapes> &samples) {
  constexpr int samplesBetween = 4;
  auto add = [&](SizeChooser choose) {
    InputShapes shapes = completeShapes(variant, sources.givenShapes(), choose);
    if (!llvm::is_contained(samples, shapes))
      samples.push_back(std::move(shapes));
  };
  std::map<unsigned, SizeRange> symbols;
  add([&](unsigned symbol, SizeRange range) { return (symbols[symbol] = range).low; });
  for (const unsigned raised : llvm::make_first_range(symbols))
    add([&](unsigned symbol, SizeRange range) {
      return symbol == raised ? range.high : range.low;
    });

  // Axes with one range often have to agree although no name says so. In every other sample they
  // do.
  std::mt19937_64 random(sources.randomSeed());
  for (int sample = 0; sample < samplesBetween; ++sample) {
    std::map<std::string, uint64_t> draws;
    add([&](unsigned, SizeRange range) {
      const uint64_t draw =
          sample % 2 == 0 ? draws.emplace(range.str(), random()).first->second : random();
      const int64_t steps = (range.high - range.low) / range.step;
      return steps == 1 ? range.high
                        : range.low + range.step * (1 + static_cast<int64_t>(draw % (steps - 1)));
    });
  }
  add([](unsigned, SizeRange range) { return range.high; });
}

std::vector<InputShapes> shapesToTry(const Job &job) {
  std::vector<InputShapes> samples = {job.shapes()};
  for (const Variant &variant : job.manifest().variants)
    if (variant.hasRanges() && admits(variant, job.sources.givenShapes()))
      addSamples(variant, job.sources, samples);
  return samples;
}

llvm::Expected<std::map<std::string, ShapeRange>> fixSizes(const CompileOptions &options,
                                                           const InputShapes &shapes) {
  ImportOptions import = options.imports.front();
  onnx::Model model = TRY(onnx::readModel(options.modelPath));
  TRY(onnx::takeCallerValues(model.graph, import));
  const onnx::Schedule order = TRY(onnx::schedule(model.graph, import.outputs));
  auto isNeeded = [&](llvm::StringRef name) {
    return import.outputs.empty() || order.sources.contains(name);
  };
  const std::vector<onnx::Input> inputs =
      TRY(onnx::resolveInputs(model.graph, import, isNeeded, [](const std::string &) {}));

  // An input that --const fills has no shape in a run, and follows the others' symbols.
  std::map<unsigned, int64_t> steps;
  for (const onnx::Input &input : inputs) {
    const auto found = shapes.find(jsonText(input.name).getAsString()->str());
    if (found == shapes.end())
      continue;
    Shape shape = found->second;
    if (import.cameras.contains(input.name))
      shape = {shape[0], shape[3], shape[1], shape[2]};
    for (auto [declared, size] : llvm::zip_equal(input.sizes, shape))
      if (declared.asSymbol())
        steps[declared.asSymbol()->symbol] = size / declared.symbolRange().step;
  }
  std::map<std::string, ShapeRange> fixed;
  for (const onnx::Input &input : inputs) {
    ShapeRange &shape = fixed[input.name];
    for (const SizeExpr &size : input.sizes)
      shape.push_back(
          size.evaluate([&](const SizeExpr::Atom &atom) { return steps[atom.symbol]; }));
  }
  return fixed;
}

} // namespace castnn::cli
