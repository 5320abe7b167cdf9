// Turns the launches of profiled runs into a table, JSON and a trace.
#pragma once

#include "tools/castnn/bench/Roofline.h"
#include "tools/castnn/execute/Runner.h"

#include "llvm/Support/JSON.h"

namespace castnn::cli {

struct RunTimes {
  /// `runs` is not empty.
  explicit RunTimes(llvm::ArrayRef<TimedRun> runs);
  void addTo(llvm::json::Object &report) const;

  size_t count;
  double least, median;
  /// The 90th percentile.
  double slow;
};

class Profile {
public:
  /// Unless `knowsWork`, the manifest's FLOPs and bytes are not those of the runs, and are left
  /// out.
  Profile(const Manifest &manifest, llvm::ArrayRef<TimedRun> runs, std::optional<Roofline> roofline,
          bool knowsWork);

  /// A row for each kernel, or for each of the slowest groups of a long list; then one for each
  /// algorithm.
  void print(llvm::raw_ostream &out) const;
  /// Adds `kernels` and `roofline`.
  void addTo(llvm::json::Object &report) const;
  /// The run of median length, in the Trace Event Format.
  void printTrace(llvm::raw_ostream &out) const;

private:
  /// The work of one kernel in one run, or a sum of such.
  struct Cost {
    double seconds = 0, flops = 0, bytes = 0;
    /// What the roofline allows.
    double leastSeconds = 0;

    Cost &operator+=(const Cost &other);
  };

  /// One kernel, or several that are added up.
  struct Row {
    std::string name, algorithm;
    Cost cost;
    std::vector<std::string> nodes;
    size_t count = 1;

    void add(const Row &other);
  };

  static void sortByTime(std::vector<Row> &rows);
  std::vector<Row> kernelRows() const;
  static std::vector<Row> slowestGroups(llvm::ArrayRef<Row> rows);
  size_t numberOf(const KernelLaunch &launch) const {
    return firstKernels[launch.variant] + launch.kernel;
  }
  std::vector<double> countRepeats(const TimedRun &run) const;
  std::vector<std::string> figures(const Cost &cost, const Cost &total) const;

  std::optional<Roofline> roofline;
  bool knowsWork;
  const TimedRun *typical = nullptr;
  /// Those of each variant in turn, since one run of a decoder may take several.
  std::vector<OperationInfo> kernels;
  std::vector<size_t> firstKernels;
  /// One for each of `kernels`; no time means that it did not run.
  std::vector<Cost> costs;
};

} // namespace castnn::cli
