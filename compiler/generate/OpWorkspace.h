// Hands out the memory through which the kernels of one operation pass data to each other.
#pragma once

#include "compiler/support/Arithmetic.h"
#include "dialects/graph/GraphOps.h"

#include "llvm/Support/SaveAndRestore.h"

namespace castnn {

/// `KernelBuilder::opBuffer` makes one an argument of a kernel.
struct OpBuffer {
  llvm::StringRef name;
  mlir::Type element;
  /// Both in bytes.
  int64_t offset = 0;
  int64_t size = 0;
};

class OpWorkspace {
public:
  /// A buffer that overlaps no other until the innermost open scope ends.
  OpBuffer reserve(llvm::StringRef name, mlir::Type element, int64_t elements) {
    OpBuffer buffer{name, element, roundUp(end, alignment),
                    elements * graph::elementBytes(element)};
    end = buffer.offset + buffer.size;
    return buffer;
  }

  /// The same for a tensor that stays within its fused group, where the layers run as kernels of
  /// their own. `KernelBuilder::at` then finds it here.
  void reserveFor(mlir::Value root) {
    mlir::RankedTensorType type = graph::typeOf(root);
    tensors[root] = reserve("passed", type.getElementType(), type.getNumElements());
  }
  std::optional<OpBuffer> bufferOf(mlir::Value root) const {
    auto found = tensors.find(root);
    return found == tensors.end() ? std::nullopt : std::optional(found->second);
  }

  /// What is reserved while a scope lives is free again afterwards. Each operation has one.
  using Scope = llvm::SaveAndRestore<int64_t>;
  [[nodiscard]] Scope scope() { return {end}; }

private:
  /// In bytes; enough for the cache lines of CPUs and GPUs.
  static constexpr int64_t alignment = 256;

  int64_t end = 0;
  llvm::DenseMap<mlir::Value, OpBuffer> tensors;
};

} // namespace castnn
