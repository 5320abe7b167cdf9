#include "targets/cpu/print/KernelNeeds.h"

#include "dialects/kernel/KernelOps.h"

using namespace mlir;

namespace castnn {

template <typename Op, typename Predicate>
static bool anyOp(Operation *code, Predicate matches) {
  auto visit = [&](Op op) { return matches(op) ? WalkResult::interrupt() : WalkResult::advance(); };
  return code->walk(visit).wasInterrupted();
}

static bool makesVector(Operation *code, function_ref<bool(Type element)> matches) {
  return anyOp<Operation *>(code, [&](Operation *op) {
    return llvm::any_of(op->getResultTypes(), [&](Type type) {
      auto vector = dyn_cast<VectorType>(type);
      return vector && matches(vector.getElementType());
    });
  });
}

bool usesVectors(Operation *code) {
  return makesVector(code, [](Type) { return true; });
}

bool usesInt8Dot(Operation *code) {
  return anyOp<kernel::DotOp>(code, [](kernel::DotOp dot) {
    return dot.getLhs().getType().getElementType().isInteger(8) && !dot.getSmallPairs();
  });
}

bool usesBf16Dot(Operation *code) {
  return anyOp<kernel::DotOp>(
      code, [](kernel::DotOp dot) { return dot.getLhs().getType().getElementType().isBF16(); });
}

bool convertsFloat16Vectors(Operation *code) {
  return makesVector(code, [](Type element) { return element.isF16(); });
}

} // namespace castnn
