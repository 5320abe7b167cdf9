// The CPU printer's intrinsics for vector operations on 16-bit floats.
#include "targets/cpu/print/CpuPrinter.h"

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

using Intrinsic = std::optional<Expression>;

static bool holdsBfloat16s(Value value) { return getElementTypeOrSelf(value).isBF16(); }

static bool isHalfPrecision(Value value) {
  return holdsBfloat16s(value) || getElementTypeOrSelf(value).isF16();
}

Intrinsic CpuPrinter::halfVectors(Operation *op) {
  auto applied = [&](StringRef function) {
    return call(function, expressionsOf(op->getOperands()));
  };
  auto rounded = [&](const Expression &floats) {
    if (!holdsBfloat16s(op->getResult(0)))
      return call("vh_to_f16", floats);
    return call(hasBfloat16Instructions ? "vh_to_bf16_flushing" : "vh_to_bf16", floats);
  };
  return llvm::TypeSwitch<Operation *, Intrinsic>(op)
      .Case([&](arith::ExtFOp widening) {
        return applied(holdsBfloat16s(widening.getIn()) ? "vf_from_bf16" : "vf_from_f16");
      })
      .Case([&](arith::TruncFOp rounding) { return rounded(expressionOf(rounding.getIn())); })
      // MLIR folds a conversion to float32 and the rounding of its result into one of these.
      .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto conversion) {
        return isHalfPrecision(conversion) ? rounded(*integerVectors(op)) : Intrinsic();
      })
      .Case([&](kernel::DotOp dot) {
        return holdsBfloat16s(dot.getLhs()) ? applied("vf_dot_bf16") : Intrinsic();
      })
      .Case([&](kernel::LoadGroupsOp load) {
        if (!holdsBfloat16s(load))
          return Intrinsic();
        return Intrinsic(call(load.getSplat() ? "vg_splat" : "vg_load",
                              addressOf(load.getBase(), load.getIndex())));
      })
      .Default(std::nullopt);
}

} // namespace castnn
