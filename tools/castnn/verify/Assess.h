// Tells a wrong result from one that rounding has moved, in a model that amplifies it.
#pragma once

#include "driver/Compile.h"
#include "tools/castnn/verify/Compare.h"
#include "tools/castnn/verify/Reference.h"

namespace castnn::cli {

using Tensors = std::vector<onnx::TensorData>;

/// One run of a decoder.
struct Turn {
  int64_t tokens;
  NamedTensors inputs;
};

/// One run of the compiled model, or several of a decoder.
struct CompiledRun {
  /// With one set of shapes, or of their ranges.
  CompileOptions options;
  NamedTensors inputs;
  std::vector<TensorInfo> outputPorts;
  Tensors outputs;
  /// Where sizes vary, the model's inputs as they are in this run; the evaluator takes no ranges.
  std::map<std::string, ShapeRange> fixedShapes;
  /// For a decoder, in place of `inputs`. `outputs` then has those of each turn.
  std::vector<Turn> turns;
  /// The model allows them, and the evaluator is exact all the same.
  bool hasInt8Activations = false;

  /// With no inputs or outputs yet.
  static llvm::Expected<CompiledRun> of(const CompileOptions &options);
  /// The one whose errors are allowed for. bf16 has as many bits as int8.
  Precision precision() const {
    const Precision asked = options.target.precision;
    if (hasInt8Activations)
      return Precision::Bf16;
    return asked == Precision::Tf32 && !llvm::is_contained(options.targets, "opencl")
               ? Precision::Fp32
               : asked;
  }
  /// The reference evaluator's outputs for the same inputs; see `evaluateModel`.
  llvm::Expected<Tensors> evaluate(Roughening roughening = {}) const;
};

enum class Outcome : uint8_t {
  Agrees,
  /// Past the usual tolerance, but rounding alone moves the reference as far. It passes.
  Rounding,
  /// The same, but so far off that a fault could hide in it. It fails, except on hard inputs.
  Undecided,
  /// On hard inputs, no element could be compared.
  Unsettled,
  Wrong,
};

struct Finding {
  Outcome outcome = Outcome::Agrees;
  Comparison comparison;
  /// The error that rounding gave the reference; zero if it was not measured.
  double roundingError = 0;

  bool passes() const { return outcome <= Outcome::Rounding; }
  bool isWrong() const { return outcome == Outcome::Wrong; }
};

/// How many times a trial's error a result may have.
constexpr double roundingMargin = 2;
/// Rounding excuses no greater error.
constexpr double largestExcusedError = 0.1;

double defaultTolerance(onnx::DType dtype, Precision precision);

/// A finding for each output. A `tolerance` that the user gave is final. Without one, the effect of
/// rounding is measured if an output is past the usual tolerance.
std::vector<Finding> assess(const CompiledRun &run, llvm::ArrayRef<onnx::TensorData> expected,
                            std::optional<double> tolerance);

} // namespace castnn::cli
