// The steps from a command line to a run.
#include "tools/castnn/execute/Job.h"

#include "compiler/support/Errors.h"

namespace castnn::cli {

llvm::Expected<Job> Job::prepare(CompileOptions options, Inputs inputs) {
  TRY(inputs.load(options));
  std::unique_ptr<Runner> runner = TRY(Runner::create(options));
  std::vector<onnx::TensorData> tensors = TRY(inputs.bind(runner->manifest()));
  std::vector<std::string> random;
  for (const TensorInfo &input : runner->manifest().overall.inputs)
    if (!inputs.hasFile(input.name))
      random.push_back(input.name);
  return Job{std::move(options), std::move(runner), std::move(tensors), std::move(random),
             std::move(inputs)};
}

InputShapes Job::shapes() const {
  InputShapes shapes;
  for (auto [info, tensor] : llvm::zip_equal(manifest().overall.inputs, inputs))
    shapes[info.name] = tensor.shape;
  return shapes;
}

void Job::noteChosenSizes() const {
  const InputShapes given = sources.givenShapes(), chosen = shapes();
  for (const Variant &variant : manifest().variants) {
    if (!variant.hasRanges() || !admits(variant, chosen))
      continue;
    const InputShapes least =
        completeShapes(variant, given, [](unsigned, SizeRange range) { return range.low; });
    const InputShapes most =
        completeShapes(variant, given, [](unsigned, SizeRange range) { return range.high; });
    std::string text;
    for (const auto &[name, shape] : least)
      if (shape != most.at(name))
        text += " --input-shape " + describeShape(name, chosen.at(name));
    if (!text.empty())
      options.report(Message::Note, "the random inputs have typical sizes, as with" + text);
    return;
  }
}

llvm::Expected<RunResult> Job::run(const RunSettings &settings) const {
  llvm::Expected<RunResult> result = runner->run(inputs, settings);
  if (!randomInputs.empty() && result.errorIsA<InvalidDataError>())
    return makeError("{0}: {1}\nrandom inputs do not suit this model; give some with --input",
                     options.modelPath, toString(result.takeError()));
  if (!randomInputs.empty() && result.errorIsA<InvalidShapesError>())
    return makeError("{0}: {1}\n--input-shape gives a random input another shape",
                     options.modelPath, toString(result.takeError()));
  return errorAt(options.modelPath, std::move(result));
}

} // namespace castnn::cli
