// How the CPU printer spells the vector operations on 16-bit floats.
#include "targets/cpu/CpuPrinter.h"

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

using Spelling = std::optional<Expression>;

static bool holdsBfloat16s(Value value) { return getElementTypeOrSelf(value).isBF16(); }

Spelling CpuPrinter::halfVectors(Operation *op) {
  auto applied = [&](StringRef function) { return call(function, spellAll(op->getOperands())); };
  return llvm::TypeSwitch<Operation *, Spelling>(op)
      .Case([&](arith::ExtFOp widening) {
        return applied(holdsBfloat16s(widening.getIn()) ? "vf_from_bf16" : "vf_from_f16");
      })
      .Case([&](arith::TruncFOp rounding) {
        if (!holdsBfloat16s(rounding))
          return applied("vh_to_f16");
        return applied(hasBfloat16Instructions ? "vh_to_bf16_flushing" : "vh_to_bf16");
      })
      .Case([&](kernel::DotOp dot) {
        return holdsBfloat16s(dot.getLhs()) ? applied("vf_dot_bf16") : Spelling();
      })
      .Case([&](kernel::LoadGroupsOp load) {
        if (!holdsBfloat16s(load))
          return Spelling();
        return Spelling(call(load.getSplat() ? "vg_splat" : "vg_load",
                             addressOf(load.getBase(), load.getIndex())));
      })
      .Default(std::nullopt);
}

} // namespace castnn
