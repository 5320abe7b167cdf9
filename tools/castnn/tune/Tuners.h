// The two ways in which `castnn tune` times the variants of a model's layers.
#pragma once

#include "targets/tuning/LayerTrials.h"
#include "tools/castnn/execute/Inputs.h"

namespace castnn::cli {

struct TuneSettings {
  /// The most that are timed for one layer.
  int64_t variants = 24;
  /// For OpenCL.
  std::string device;
  /// For a CPU.
  int64_t threads = 1;
  double secondsPerBuild = 1;
  Inputs inputs;
};

struct Tuning {
  std::string target, device;
  std::vector<LayerTrials> layers;
};

/// Times each layer alone, with cold caches.
llvm::Expected<Tuning> tuneOpenCL(const CompileOptions &options, const TuneSettings &settings);

/// Times each layer where it stands in the model, with the caches as its neighbours leave them.
llvm::Expected<Tuning> tuneCpu(const CompileOptions &options, const TuneSettings &settings);

} // namespace castnn::cli
