// The CPU printer's intrinsics for the vector operations of quantised models.
#include "targets/cpu/print/CpuPrinter.h"

#include "dialects/graph/GraphOps.h"
#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace castnn {

using Intrinsic = std::optional<Expression>;

static bool holdsBytes(Value value) { return getElementTypeOrSelf(value).isInteger(8); }
static bool isMask(Value value) { return getElementTypeOrSelf(value).isInteger(1); }

/// Whether `value` is a dot product of int8 and codes of 4 bits, with two int16 in each lane. Only
/// their sum is ever used, so a target with a dot instruction holds that in their place.
static bool holdsHalves(Value value) {
  return value.getDefiningOp<kernel::DotOp>() && getElementTypeOrSelf(value).isInteger(16);
}

static std::string dotFunction(kernel::DotOp dot) {
  if (dot.getSmallPairs())
    return "vi_dot_uint8_saturating";
  std::string lane = dot.getLane() ? ", " + std::to_string(*dot.getLane()) : "";
  if (holdsHalves(dot))
    return "vg_dot_codes<HasDot" + lane + ">";
  return std::string(dot.getIsUnsigned() ? "vi_dot_uint8" : "vi_dot_int8") + "<HasDot" + lane + ">";
}

static bool addsInt16Madd(Operation *op) {
  auto dot = op->getOperand(1).getDefiningOp<kernel::DotOp>();
  return isa<arith::AddIOp>(op) && dot && !holdsBytes(dot.getLhs());
}

static StringRef loadFunction(kernel::LoadGroupsOp load) {
  if (load.getSplat())
    return "vg_splat";
  if (graph::elementBytes(load.getBase().getType().getElementType()) ==
      graph::elementBytes(load.getType().getElementType()))
    return "vg_load";
  return load.getIsUnsigned() ? "vg_load_widened_unsigned" : "vg_load_widened";
}

Intrinsic CpuPrinter::integerVectors(Operation *op) {
  using namespace arith;
  auto applied = [&](const Twine &function) {
    return call(function, expressionsOf(op->getOperands()));
  };
  auto widened = [&] {
    if (!holdsBytes(op->getOperand(0)))
      return expressionOf(op->getOperand(0));
    return applied(isa<ExtUIOp, UIToFPOp>(op) ? "vi_widen_unsigned" : "vi_widen");
  };
  return llvm::TypeSwitch<Operation *, Intrinsic>(op)
      .Case([&](kernel::DotOp dot) {
        if (holdsBytes(dot.getLhs()))
          return applied(dotFunction(dot));
        if (holdsHalves(dot.getLhs())) {
          assert(matchPattern(dot.getRhs(), m_One()) && matchPattern(dot.getAcc(), m_Zero()));
          return call("vi_join_halves<HasDot>", expressionOf(dot.getLhs()));
        }
        Expression products =
            call("vi_madd_int16", {expressionOf(dot.getLhs()), expressionOf(dot.getRhs())});
        return matchPattern(dot.getAcc(), m_Zero())
                   ? products
                   : call("vi_accumulate", {expressionOf(dot.getAcc()), products});
      })
      .Case([&](vector::ShuffleOp shuffle) -> Intrinsic {
        if (shuffle.getType().getRank() != 2)
          return std::nullopt;
        ArrayRef<int64_t> mask = shuffle.getMask();
        return applied(
            llvm::formatv("vg_shuffle<{0}>", llvm::make_range(mask.begin(), mask.end())));
      })
      .Case([&](kernel::LoadGroupsOp load) {
        return call(loadFunction(load), addressOf(load.getBase(), load.getIndex()));
      })
      .Case([&](kernel::StoreGroupsOp store) {
        return call("vg_store",
                    {addressOf(store.getBase(), store.getIndex()), expressionOf(store.getValue())});
      })
      .Case([&](ConstantOp constant) -> Intrinsic {
        auto groups = dyn_cast<SplatElementsAttr>(constant.getValue());
        if (!groups || groups.getType().getRank() != 2)
          return std::nullopt;
        APInt group = APInt::getSplat(32, groups.getSplatValue<APInt>());
        return call("vi_splat",
                    literal(IntegerAttr::get(IntegerType::get(op->getContext(), 32), group)));
      })
      .Case([&](vector::ReductionOp lanes) {
        return lanes.getKind() == vector::CombiningKind::MAXSI ? Intrinsic(applied("vi_reduce_max"))
                                                               : std::nullopt;
      })
      .Case<ExtSIOp, ExtUIOp>([&](auto) { return widened(); })
      .Case<SIToFPOp, UIToFPOp>([&](auto) { return call("vf_convert", widened()); })
      .Case([&](TruncIOp) { return applied("vb_truncate"); })
      .Case([&](FPToSIOp) { return applied("vi_truncate"); })
      .Case([&](kernel::RoundOp) { return applied("vi_round"); })
      .Case([&](MaxNumFOp) { return applied("vf_maxnum"); })
      .Case([&](MinNumFOp) { return applied("vf_minnum"); })
      .Case<AddIOp, SubIOp, MulIOp>([&](auto arithmetic) {
        if (addsInt16Madd(op))
          return applied("vi_accumulate");
        bool isInt16 = getElementTypeOrSelf(arithmetic.getType()).isInteger(16);
        return applied((isInt16 ? "vg_" : "vi_") + op->getName().stripDialect().drop_back());
      })
      .Case([&](AndIOp bits) { return isMask(bits) ? Intrinsic() : applied("vg_and"); })
      .Case([&](ShRUIOp shift) -> Intrinsic {
        APInt count;
        if (!holdsBytes(shift) || !matchPattern(shift.getRhs(), m_ConstantInt(&count)))
          return std::nullopt;
        return call("vg_shr_uint8<" + Twine(count.getZExtValue()) + ">",
                    expressionOf(shift.getLhs()));
      })
      .Case([&](MaxSIOp) { return applied("vi_max"); })
      .Case([&](MinSIOp) { return applied("vi_min"); })
      .Default(std::nullopt);
}

} // namespace castnn
