// Drops or scrambles the last bits of the floats in a model's tensors.
#include "tools/castnn/verify/Roughen.h"

#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace castnn::cli {

/// If `use` is of a float, makes it one of that float without its last bits.
static void dropLastBits(OpOperand &use, unsigned count) {
  auto type = dyn_cast<FloatType>(use.get().getType());
  if (!type || type.getWidth() < 16)
    return;
  ImplicitLocOpBuilder ir(use.getOwner()->getLoc(), use.getOwner());
  const Type integer = ir.getIntegerType(type.getWidth());
  const int64_t kept = -(int64_t{1} << (type.getWidth() == 16 ? 1 : count));
  const Value bits = arith::BitcastOp::create(ir, integer, use.get());
  const Value mask = arith::ConstantOp::create(ir, ir.getIntegerAttr(integer, kept));
  use.set(arith::BitcastOp::create(ir, type, arith::AndIOp::create(ir, bits, mask)));
}

/// Shortens each element as it is stored and as it is read. The latter covers inputs and weights,
/// which must still equal their own maximum, as in ArgMax.
static void shortenFloats(func::FuncOp model, unsigned droppedBits) {
  llvm::SetVector<OpOperand *> uses;
  model.walk(
      [&](graph::ReadOp read) { uses.insert_range(llvm::make_pointer_range(read->getUses())); });
  model.walk([&](graph::ProducerOp op) {
    uses.insert(&op.getElementRegion().front().getTerminator()->getOpOperand(0));
  });
  for (OpOperand *use : uses)
    dropLastBits(*use, droppedBits);
}

/// Makes `use`, an element that a region of this `rank` yields, one whose last bits depend on its
/// place. A value that ends in eight zeros is taken to be exact, and stays.
static void scrambleLastBits(OpOperand &use, int64_t rank, unsigned count, uint32_t salt) {
  ImplicitLocOpBuilder ir(use.getOwner()->getLoc(), use.getOwner());
  const Type integer = ir.getI32Type();
  auto constant = [&](uint32_t value) -> Value {
    return arith::ConstantOp::create(ir, ir.getI32IntegerAttr(static_cast<int32_t>(value)));
  };
  auto mix = [&](Value value) -> Value {
    const Value high = arith::ShRUIOp::create(ir, value, constant(15));
    return arith::MulIOp::create(ir, arith::XOrIOp::create(ir, value, high), constant(0x9E3779B1));
  };
  Value hash = constant(salt);
  for (int64_t dim = 0; dim < rank; ++dim) {
    const Value index = graph::IndexOp::create(ir, ir.getIndexType(), dim);
    hash = arith::AddIOp::create(ir, mix(hash), arith::IndexCastOp::create(ir, integer, index));
  }
  const Value noise = arith::ShRUIOp::create(ir, mix(mix(hash)), constant(32 - count));
  const Value bits = arith::BitcastOp::create(ir, integer, use.get());
  const Value tail = arith::AndIOp::create(ir, bits, constant(0xFF));
  const Value isExact = arith::CmpIOp::create(ir, arith::CmpIPredicate::eq, tail, constant(0));
  const Value noisy = arith::XOrIOp::create(ir, bits, noise);
  use.set(arith::BitcastOp::create(ir, ir.getF32Type(),
                                   arith::SelectOp::create(ir, isExact, bits, noisy)));
}

/// Gives each input a copy, since only what an operation computes is scrambled.
static void copyInputs(func::FuncOp model) {
  for (BlockArgument input : model.getArguments()) {
    const RankedTensorType type = graph::typeOf(input);
    if (!type.getElementType().isF32())
      continue;
    auto ir = ImplicitLocOpBuilder::atBlockBegin(input.getLoc(), input.getOwner());
    auto copy = graph::MapOp::create(ir, type, graph::SizesAttr());
    input.replaceAllUsesWith(copy);
    ir.createBlock(&copy.getBody());
    const Value element = graph::ReadOp::create(ir, type.getElementType(), input,
                                                ir.getMultiDimIdentityMap(type.getRank()), Value());
    graph::YieldOp::create(ir, element);
  }
}

static void scrambleFloats(func::FuncOp model, unsigned count) {
  copyInputs(model);
  uint32_t salt = count << 24;
  model.walk([&](graph::ProducerOp op) {
    // A maximum must still equal one of its terms, as in ArgMax.
    auto combiner = op->getAttrOfType<graph::CombinerAttr>("combiner");
    const bool chooses = combiner && combiner.getValue() != graph::Combiner::Sum;
    if (op.getTensorType().getElementType().isF32() && !chooses)
      scrambleLastBits(op.getElementRegion().front().getTerminator()->getOpOperand(0),
                       op.getTensorType().getRank(), count, ++salt);
  });
}

void roughen(func::FuncOp model, Roughening roughening) {
  if (roughening.bits > 0)
    (roughening.breaksTies ? scrambleFloats : shortenFloats)(model, roughening.bits);
}

} // namespace castnn::cli
