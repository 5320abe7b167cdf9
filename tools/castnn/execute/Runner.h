// Runs a bundle in a process of its own, under QEMU or Node if it is for another architecture.
#pragma once

#include "compiler/support/ScratchFolder.h"
#include "compiler/support/Subprocess.h"
#include "tools/castnn/common/Manifest.h"
#include "tools/castnn/execute/RunnerProtocol.h"

namespace castnn {
struct CompileOptions;
} // namespace castnn

namespace castnn::cli {

constexpr int64_t maxThreads = 1024;
/// What a bundle would choose, for those who need to know the number.
int64_t defaultThreads();

class Runner {
public:
  /// Compiles `options.modelPath` into a temporary folder, unless that path is a bundle already.
  /// `model` is needed for a bundle of several.
  static llvm::Expected<std::unique_ptr<Runner>> create(const CompileOptions &options,
                                                        llvm::StringRef model = "");

  const Manifest &manifest() const { return bundle; }
  bool isEmulated() const { return foreign && !isWasm(); }
  bool isWasm() const { return foreign == &wasmArchitecture; }

  /// `inputs` are in the manifest's order.
  llvm::Expected<RunResult> run(llvm::ArrayRef<onnx::TensorData> inputs,
                                const RunSettings &settings) const;

private:
  Runner() = default;
  llvm::Error link(llvm::StringRef cxx, llvm::StringRef cxxflags);

  /// First, so that a signal takes effect only after the temporary folder is removed.
  InterruptGuard guard;
  std::unique_ptr<ScratchFolder> scratch;
  Manifest bundle;
  /// Null if the bundle is for this machine.
  const Architecture *foreign = nullptr;
  Command command;
};

} // namespace castnn::cli
