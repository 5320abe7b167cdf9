// Leaves out the elements that a model does not settle, and allows for rounding in the others.
#include "tools/castnn/verify/HardCheck.h"

#include "compiler/support/Errors.h"
#include "tools/castnn/execute/StringIds.h"
#include "tools/castnn/verify/Values.h"

#include "llvm/ADT/BitVector.h"

#include <cmath>

namespace castnn::cli {
namespace {

/// Equal values are common in these inputs, so a kernel's errors add up and its ties may break.
constexpr Roughening trials[] = {{3, true},  {3, false}, {6, true},
                                 {6, false}, {9, true},  {9, false}};

unsigned bitsLostTo(Precision precision) {
  return precision == Precision::Fp32 ? 0 : precision == Precision::Bf16 ? 13 : 10;
}

llvm::BitVector finiteElements(const onnx::TensorData &tensor) {
  llvm::BitVector finite(product(tensor.shape), true);
  Values values(tensor);
  for (unsigned position = 0; position < finite.size();)
    for (double value : values.blockAt(position)) {
      if (!std::isfinite(value))
        finite.reset(position);
      ++position;
    }
  return finite;
}

void keepEqual(llvm::BitVector &settled, const onnx::TensorData &a, const onnx::TensorData &b) {
  if (a.shape != b.shape) {
    settled.reset();
    return;
  }
  StringIds ids;
  const onnx::TensorData aNumbers = ids.encode(a), bNumbers = ids.encode(b);
  Values aValues(aNumbers), bValues(bNumbers);
  for (unsigned position = 0; position < settled.size();)
    for (auto [left, right] : llvm::zip(aValues.blockAt(position), bValues.blockAt(position))) {
      if (left != right)
        settled.reset(position);
      ++position;
    }
}

/// `got`, with the elements of `expected` in place of those that are not settled.
onnx::TensorData settledPart(const onnx::TensorData &got, const onnx::TensorData &expected,
                             const llvm::BitVector &settled) {
  if (settled.all() || got.dtype != expected.dtype || got.shape != expected.shape)
    return got;
  StringIds ids;
  const onnx::Bytes wanted = ids.encode(expected).bytes;
  std::string bytes = ids.encode(got).bytes.data.str();
  const int64_t width = onnx::bitsOf(got.dtype);
  for (int64_t position = 0; position < settled.size(); ++position) {
    if (settled[position])
      continue;
    // Elements of less than a byte take their neighbours along.
    const int64_t first = position * width / 8;
    std::copy_n(wanted.data.begin() + first, ceilDiv((position + 1) * width, 8) - first,
                bytes.begin() + first);
  }
  return ids.decode({got.dtype, got.shape, onnx::Bytes::own(std::move(bytes))});
}

/// Weighs how far a trial moved the reference against the error of a wrong output.
void allowForRounding(Finding &finding, const Comparison &moved, bool isFloat) {
  if (std::isfinite(moved.error))
    finding.roundingError = std::max(finding.roundingError, moved.error);
  // The size of a jump is a matter of chance, so one that rounding causes excuses any other.
  if (moved.error > largestExcusedError || (!isFloat && !moved.mismatch.empty()))
    finding.outcome = Outcome::Undecided;
  else if (moved.error > 0 && finding.comparison.error <= roundingMargin * moved.error)
    finding.outcome = Outcome::Rounding;
}

} // namespace

HardCheck::HardCheck(InputKind kind, const NamedTensors &normal, llvm::ArrayRef<std::string> random,
                     uint64_t seed)
    : kind(kind), normal(normal), hard(normal), traced(normal) {
  for (auto [number, name] : llvm::enumerate(random)) {
    const onnx::TensorData &tensor = normal.at(name);
    if (!suits(kind, tensor.dtype))
      continue;
    hasChanged = true;
    hard[name] = hardTensor(kind, tensor, seed + number);
    if (kind == InputKind::NoData)
      traced[name] = tracedNoData(tensor, seed + number);
  }
}

llvm::Expected<std::vector<Finding>> HardCheck::assess(CompiledRun run,
                                                       std::optional<double> tolerance) const {
  run.inputs = kind == InputKind::NoData ? traced : hard;
  const Tensors expected = TRY(run.evaluate());
  auto settled = llvm::to_vector(llvm::map_range(expected, finiteElements));
  if (kind == InputKind::NoData && llvm::any_of(settled, std::mem_fn(&llvm::BitVector::any))) {
    // A comparison hides a NaN, so a result must also be the same with the pixels and without.
    for (const NamedTensors *inputs : {&hard, &normal}) {
      run.inputs = *inputs;
      const Tensors others = TRY(run.evaluate());
      for (auto [elements, wanted, other] : llvm::zip_equal(settled, expected, others))
        keepEqual(elements, wanted, other);
    }
  }

  const Precision precision = run.precision();
  std::vector<Finding> findings(expected.size());
  for (auto [finding, got, wanted, elements] :
       llvm::zip_equal(findings, run.outputs, expected, settled)) {
    if (elements.none() && (kind == InputKind::NoData || !elements.empty())) {
      finding.outcome = Outcome::Unsettled;
      continue;
    }
    finding.comparison = compare(settledPart(got, wanted, elements), wanted,
                                 tolerance.value_or(defaultTolerance(got.dtype, precision)));
    finding.outcome = finding.comparison.mismatch.empty() ? Outcome::Agrees : Outcome::Wrong;
  }

  for (Roughening trial : trials) {
    if (llvm::none_of(findings, std::mem_fn(&Finding::isWrong)))
      break;
    trial.bits += bitsLostTo(precision);
    const Tensors rough = TRY(run.evaluate(trial));
    for (auto [finding, moved, wanted, elements] :
         llvm::zip_equal(findings, rough, expected, settled))
      if (finding.isWrong())
        allowForRounding(finding, compare(settledPart(moved, wanted, elements), wanted, 0),
                         onnx::isFloat(wanted.dtype));
  }
  return findings;
}

} // namespace castnn::cli
