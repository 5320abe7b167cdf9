// The plans of a bundle, grouped by target, and the facts that several of its files state.
#pragma once

#include "targets/bundle/BundleWriter.h"
#include "targets/bundle/Models.h"

namespace castnn {

/// In the first line of each text file, by which a later compile knows that it may replace it.
constexpr llvm::StringLiteral ownershipMark = "Written by castnn";

struct BundleTarget {
  llvm::StringRef name;
  /// Model by model.
  llvm::ArrayRef<Plan> plans;
  /// The index of `plans[0]` among all plans.
  size_t firstVariant = 0;

  /// Null if its code suits any.
  const Architecture *architecture() const { return plans.front().architecture; }
  /// Null for a CPU.
  const BackendWriter *backend() const { return plans.front().backend; }
  /// The name of its `Backend` in the generated code.
  std::string symbol() const;

  // Of a CPU target, over all its plans.
  castnn_runtime::CpuLayout cpuLayout() const;
  void forEachCpuLaunch(llvm::function_ref<void(const Launch &)> visit) const;
  /// At least 1.
  int64_t mostTasks() const;
};

struct Bundle {
  static llvm::Expected<Bundle> describe(const BundleOptions &options, llvm::ArrayRef<Plan> plans,
                                         const WeightPool &pool);

  std::string name;
  llvm::ArrayRef<Plan> plans;
  std::vector<BundleTarget> targets;
  std::vector<BundleModel> models;
  int64_t arenaBytes = 0;
  uint64_t stateBytes = 0;
  Precision precision = Precision::Fp32;
  std::optional<Platform> platform;

  int64_t weightBytes = 0;
  uint64_t fingerprint = 0;
  uint64_t checksum = 0;
  bool externalWeights = false;
  std::string weightsSection;

  bool embedsWeights() const { return weightBytes > 0 && !externalWeights; }
  std::string weightsFile() const { return name + "_weights.bin"; }
  std::string weightsSource() const { return name + "_weights.cpp"; }
  std::string weightsSymbol() const { return name + "_weights"; }

  bool isWasm() const { return platform && platform->system == Platform::System::Wasi; }
  bool hasRelaxedSimd() const { return isWasm() && targets.front().architecture(); }
  /// What its libraries are for; null for the host, which they are if any target needs it.
  const Architecture *foreignArchitecture() const;
  /// Whether any of its targets runs there; null is an architecture that castnn does not know.
  bool buildsFor(const Architecture *architecture) const;
  bool usesDevices() const;
  /// The length of the longest table of sizes; 0 if no size varies.
  uint64_t sizeCount() const;
  bool namesModels() const { return !models.front().name.empty(); }
  castnn_runtime::RecordLayout recordLayout() const;
  /// The caller's workspace for one thread.
  uint64_t workspaceBytes() const;

  /// The preprocessor condition under which a target's code is compiled, or empty for always.
  std::string condition(const BundleTarget &target) const;
  /// The first lines of each source file that uses the runtime.
  std::string preamble() const;
};

inline bool isCompiled(const SourceFile &file) { return file.path.ends_with(".cpp"); }

/// The sizes that an input may have.
llvm::SmallVector<SizeRange> rangesOf(const TensorInfo &input);

/// The bytes of a dense tensor of its full shape.
int64_t maxBytes(const TensorInfo &tensor);

/// The name of an element type in prose, and the C type that holds its elements.
llvm::StringRef typeName(int32_t dtype);
llvm::StringRef cTypeName(int32_t dtype);

} // namespace castnn
