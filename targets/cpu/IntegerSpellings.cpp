// How the CPU printer spells the vector operations of quantised models.
#include "targets/cpu/CpuPrinter.h"

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

using Spelling = std::optional<Expression>;

static bool holdsBytes(Value value) { return getElementTypeOrSelf(value).isInteger(8); }

static std::string dotFunction(kernel::DotOp dot) {
  if (dot->hasAttr(kernel::smallPairsAttrName))
    return "vi_dot_small_pairs";
  std::string lane = dot.getLane() ? ", " + std::to_string(*dot.getLane()) : "";
  return std::string("vi_dot_bytes") + (dot.getIsUnsigned() ? "_unsigned" : "") + "<HasDot" + lane +
         ">";
}

static bool addsProductsOfWords(Operation *op) {
  auto dot = op->getOperand(1).getDefiningOp<kernel::DotOp>();
  return isa<arith::AddIOp>(op) && dot && !holdsBytes(dot.getLhs());
}

static StringRef loadFunction(kernel::LoadGroupsOp load) {
  if (load.getSplat())
    return "vg_splat";
  if (load.getBase().getType().getElementType() == load.getType().getElementType())
    return "vg_load";
  return load.getIsUnsigned() ? "vg_load_widened_unsigned" : "vg_load_widened";
}

Spelling CpuPrinter::integerVectors(Operation *op) {
  using namespace arith;
  auto applied = [&](const Twine &function) { return call(function, spellAll(op->getOperands())); };
  auto widened = [&] {
    if (!holdsBytes(op->getOperand(0)))
      return spell(op->getOperand(0));
    return applied(isa<ExtUIOp, UIToFPOp>(op) ? "vi_widen_unsigned" : "vi_widen");
  };
  return llvm::TypeSwitch<Operation *, Spelling>(op)
      .Case([&](kernel::DotOp dot) {
        if (holdsBytes(dot.getLhs()))
          return applied(dotFunction(dot));
        Expression products =
            call("vi_products_of_words", {spell(dot.getLhs()), spell(dot.getRhs())});
        return matchPattern(dot.getAcc(), m_Zero())
                   ? products
                   : call("vi_accumulate", {spell(dot.getAcc()), products});
      })
      .Case([&](kernel::LoadGroupsOp load) {
        return call(loadFunction(load), addressOf(load.getBase(), load.getIndex()));
      })
      .Case([&](kernel::StoreGroupsOp store) {
        return call("vg_store",
                    {addressOf(store.getBase(), store.getIndex()), spell(store.getValue())});
      })
      .Case([&](ConstantOp constant) -> Spelling {
        auto groups = dyn_cast<SplatElementsAttr>(constant.getValue());
        if (!groups || groups.getType().getRank() != 2)
          return std::nullopt;
        APInt group = APInt::getSplat(32, groups.getSplatValue<APInt>());
        return call("vi_splat",
                    literal(IntegerAttr::get(IntegerType::get(op->getContext(), 32), group)));
      })
      .Case([&](vector::ReductionOp lanes) {
        return lanes.getKind() == vector::CombiningKind::MAXSI ? Spelling(applied("vi_greatest"))
                                                               : std::nullopt;
      })
      .Case<ExtSIOp, ExtUIOp>([&](auto) { return widened(); })
      .Case<SIToFPOp, UIToFPOp>([&](auto) { return call("vf_convert", widened()); })
      .Case([&](TruncIOp) { return applied("vb_narrow"); })
      .Case([&](FPToSIOp) { return applied("vi_truncate"); })
      .Case([&](kernel::RoundOp) { return applied("vi_round"); })
      .Case([&](MaxNumFOp) { return applied("vf_raise"); })
      .Case([&](MinNumFOp) { return applied("vf_lower"); })
      .Case<AddIOp, SubIOp, MulIOp>([&](auto arithmetic) {
        if (addsProductsOfWords(op))
          return applied("vi_accumulate");
        bool isOnWords = getElementTypeOrSelf(arithmetic.getType()).isInteger(16);
        return applied((isOnWords ? "vg_" : "vi_") + op->getName().stripDialect().drop_back());
      })
      .Case([&](MaxSIOp) { return applied("vi_max"); })
      .Case([&](MinSIOp) { return applied("vi_min"); })
      .Default(std::nullopt);
}

} // namespace castnn
