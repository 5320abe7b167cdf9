// Compares outputs, and measures rounding's effect by evaluating the model with shorter floats.
#include "tools/castnn/verify/Assess.h"

#include "compiler/support/Errors.h"
#include "tools/castnn/common/ModelSummary.h"
#include "tools/castnn/verify/Conversation.h"

#include <cmath>

namespace castnn::cli {
namespace {

/// The evaluator rounds each sum once. A kernel rounds after each term, which costs a few bits, and
/// more if the terms are alike and their errors add up. The mildest trial comes first.
constexpr unsigned droppedBitsOfTrials[] = {3, 5, 7};
/// The last trial then leaves the 7 bits of an int8 activation.
constexpr unsigned bitsLostToInt8 = 10;

/// An infinity, a NaN or another shape is never put down to rounding.
bool mayBeRounding(const Finding &finding) {
  return finding.isWrong() && std::isfinite(finding.comparison.error);
}

void measureRounding(const CompiledRun &run, llvm::MutableArrayRef<Finding> findings) {
  // What the evaluator cannot compute excuses nothing.
  const std::optional<Tensors> exact = llvm::expectedToOptional(run.evaluate());
  for (const unsigned bits : droppedBitsOfTrials) {
    const unsigned droppedBits = bits + (run.hasInt8Activations ? bitsLostToInt8 : 0);
    if (!exact || llvm::none_of(findings, mayBeRounding))
      return;
    const std::optional<Tensors> rough = llvm::expectedToOptional(run.evaluate({droppedBits}));
    if (!rough)
      continue;
    for (auto [finding, moved, reference] : llvm::zip_equal(findings, *rough, *exact)) {
      const double error = compare(moved, reference, /*tolerance=*/0).error;
      if (!mayBeRounding(finding) || !std::isfinite(error))
        continue;
      finding.roundingError = std::max(finding.roundingError, error);
      if (error > 0 && finding.comparison.error <= roundingMargin * error)
        finding.outcome = finding.comparison.error <= largestExcusedError ? Outcome::Rounding
                                                                          : Outcome::Undecided;
    }
  }
}

} // namespace

double defaultTolerance(onnx::DType dtype, Precision precision) {
  switch (precision) {
  case Precision::Fp32: return usualTolerance(dtype);
  case Precision::Tf32:
  case Precision::Fp16: return usualTolerance(onnx::DType::Float16);
  case Precision::Bf16: return 1e-1;
  }
  llvm_unreachable("unknown precision");
}

llvm::Expected<CompiledRun> CompiledRun::of(const CompileOptions &options) {
  const ModelSummary model = TRY(summarizeModel(options.modelPath));
  return CompiledRun{.options = options, .hasInt8Activations = model.allowsInt8Activations};
}

llvm::Expected<Tensors> CompiledRun::evaluate(Roughening roughening) const {
  if (!turns.empty())
    return evaluateTurns(*this, roughening);
  ImportOptions import = options.imports.front();
  if (!fixedShapes.empty())
    import.shapes = fixedShapes;
  // At fixed sizes, a sequence may have other ports than the bundle gives it.
  return spreadOutputs(TRY(evaluateModel(options.modelPath, import, inputs, roughening)),
                       outputPorts, outputs);
}

std::vector<Finding> assess(const CompiledRun &run, llvm::ArrayRef<onnx::TensorData> expected,
                            std::optional<double> tolerance) {
  std::vector<Finding> findings;
  for (auto [got, wanted] : llvm::zip_equal(run.outputs, expected)) {
    const Comparison comparison =
        compare(got, wanted, tolerance.value_or(defaultTolerance(got.dtype, run.precision())));
    findings.push_back(
        {comparison.mismatch.empty() ? Outcome::Agrees : Outcome::Wrong, comparison});
  }
  if (!tolerance && llvm::any_of(findings, mayBeRounding))
    measureRounding(run, findings);
  return findings;
}

} // namespace castnn::cli
