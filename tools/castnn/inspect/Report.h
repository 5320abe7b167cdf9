// What `castnn inspect` finds out about a model, and the forms in which it shows that.
#pragma once

#include "compiler/support/SizeExpr.h"
#include "tools/castnn/common/ModelSummary.h"

#include "llvm/Support/JSON.h"

namespace castnn {
struct CompileOptions;
} // namespace castnn

namespace castnn::cli {

struct KernelReport {
  /// As in a bundle's manifest.
  std::string name;
  std::vector<std::string> nodes;
  std::string algorithm;
  /// Empty where the algorithm has its usual one.
  std::string schedule;
  /// Why each other algorithm lost.
  std::map<std::string, std::string> rejected;
  /// The type and shape of the first result, as it is laid out.
  std::string result;
  /// The kernels whose results it uses.
  std::set<int64_t> reads;
  /// It does the work of a bound, though the size there varies.
  bool isAtBound = false;
};

/// An input whose sizes vary.
struct RangeReport {
  std::string name;
  SizeExprs sizes;
};

/// A value in the arena.
struct BufferReport {
  int64_t offset = 0, bytes = 0;
  /// The kernel that writes it, and the last that reads it.
  int64_t first = 0, last = 0;
};

/// A tensor that a decoder's session keeps.
struct StateReport {
  onnx::ValueInfo value;
  int64_t bytes = 0;
};

/// Which of a decoder's plans to show.
enum class ShownPhase : uint8_t { Decoding, Prefill };

struct Report {
  std::string modelPath;
  ModelSummary model;
  /// Why it does not compile, such as unsupported operators and unknown sizes.
  std::vector<std::string> problems;

  /// The rest is known only if there are no problems.
  std::string target;
  std::vector<RangeReport> ranges;
  std::vector<StateReport> states;
  std::vector<KernelReport> kernels;
  int64_t arenaBytes = 0, peakLiveBytes = 0;
  std::vector<BufferReport> buffers;
};

/// Compiles as far as the memory plan, for the first target and the first set of shapes, or the
/// first that has a range.
llvm::Expected<Report> inspectModel(const CompileOptions &options, ShownPhase phase);

void printText(llvm::raw_ostream &out, const Report &report);
/// The part of that text which says why the model does not compile, if any.
void printProblems(llvm::raw_ostream &out, const Report &report);
llvm::json::Object toJson(const Report &report);
/// `report` is the JSON form, to which a `profile` from `castnn bench` may have been added.
void printPage(llvm::raw_ostream &out, const llvm::json::Value &report);

} // namespace castnn::cli
