// The values and the accesses of a region.
#include "compiler/generate/RegionEmitter.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/generate/LaneOps.h"
#include "compiler/generate/VaryingValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

Val RegionEmitter::emit(ValueRange arguments) {
  SmallVector<Value, 1> vectors;
  for (auto [argument, given] : llvm::zip(region.getArguments(), arguments)) {
    mapping.map(argument, given);
    if (isa<VectorType>(given.getType()))
      vectors.push_back(argument);
  }
  if (lanes.width > 0 &&
      llvm::any_of(region.front(), [](Operation &op) { return op.getNumRegions() > 0; }))
    varying = varyingValues(region, indices, vectors);
  for (Operation &op : region.front().without_terminator())
    emit(&op);
  return graph::yieldedBy(region).empty() ? Val() : lookup(graph::yieldedBy(region)[0]);
}

Val RegionEmitter::lookup(Value value) {
  if (auto index = value.getDefiningOp<graph::IndexOp>())
    return valueInLanes(k, indices[index.getDim()], lanes);
  if (!mapping.contains(value)) // A constant that was hoisted out of the region.
    return k.wrap(k.ir().clone(*value.getDefiningOp())->getResult(0));
  return k.wrap(mapping.lookup(value));
}

static Value routineResult(Value memref) {
  auto argument = cast<BlockArgument>(memref);
  return argument.getOwner()->getParentOp()->getResult(argument.getArgNumber());
}

void RegionEmitter::emit(Operation *op) {
  auto load = [&](Value tensor, ValueRange at) {
    define(op->getResult(0), loadInLanes(k, tensor, indicesInto(tensor, at), {lanes, mask}));
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case([](graph::IndexOp) {})
      .Case([&](graph::SizeOp size) { define(size, k.value(k.size(size.getSize()))); })
      .Case([&](graph::ReadOp read) { define(read, emitRead(read)); })
      .Case([&](graph::GatherOp gather) { load(gather.getTensor(), gather.getIndices()); })
      .Case([&](graph::GuardOp guard) { define(guard, emitGuard(guard)); })
      .Case([&](memref::LoadOp access) {
        load(routineResult(access.getMemRef()), access.getIndices());
      })
      .Case([&](memref::StoreOp access) {
        Value result = routineResult(access.getMemRef());
        SmallVector<LaneIndex> at = indicesInto(result, access.getIndices());
        storeInLanes(k, result, at, lookup(access.getValue()), lanes);
      })
      .Default([&](Operation *) { copy(op); });
}

/// Under a mask, a branch may be all that keeps an index in range.
LaneIndex RegionEmitter::laneIndexOf(const Index &index, int64_t size) {
  bool mayLeave = mask && variesByLane(index) && (index.min() < 0 || index.max() >= size);
  return {index, mayLeave ? valueInLanes(k, index, lanes) : Val()};
}

Val RegionEmitter::emitRead(graph::ReadOp read) {
  Indices at = applyMap(read.getMap(), indices);
  ArrayRef<int64_t> shape = graph::shapeOf(read.getTensor());
  auto load = [&] {
    SmallVector<LaneIndex> located;
    for (auto [index, size] : llvm::zip_equal(at, shape))
      located.push_back(laneIndexOf(index, size));
    return loadInLanes(k, read.getTensor(), located, {lanes, mask});
  };
  if (!read.getPadding())
    return load();
  Val padding = lookup(read.getPadding());
  Val inside = k.boolean(true);
  // `canVectorize` has shown the lanes to be inside, though a strip's range may not say so.
  for (auto [index, size] : llvm::zip_equal(at, shape))
    if (!variesByLane(index))
      inside = inside & k.inRange(index, size);
  int64_t width = variesByLane(at) ? lanes.width : padding.lanes();
  return k.branch(
      inside, [&] { return Vals{broadcast(load(), width)}; },
      [&] { return Vals{broadcast(padding, width)}; })[0];
}

/// If `guard` checks an index that counts from the end where it is negative: that index as it was
/// given, and the length that it must be below.
static std::pair<Value, Value> wrappedIndexOf(graph::GuardOp guard) {
  auto inside = guard.getHolds().getDefiningOp<arith::CmpIOp>();
  auto wrapped = guard.getValue().getDefiningOp<arith::SelectOp>();
  auto isNegative = wrapped ? wrapped.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  APInt length;
  if (!inside || !isNegative || inside.getPredicate() != arith::CmpIPredicate::ult ||
      inside.getLhs() != wrapped || !matchPattern(inside.getRhs(), m_ConstantInt(&length)) ||
      length.isNegative() || isNegative.getPredicate() != arith::CmpIPredicate::slt ||
      isNegative.getLhs() != wrapped.getFalseValue() ||
      !matchPattern(isNegative.getRhs(), m_Zero()))
    return {};
  return {wrapped.getFalseValue(), inside.getRhs()};
}

Val RegionEmitter::emitGuard(graph::GuardOp guard) {
  auto checked = [&] {
    Val holds = lookup(guard.getHolds());
    Val fails = ~holds;
    if (Val active = holds.lanes() ? ActiveLanes{lanes, mask}.orNull(k) : Val())
      fails = fails & active;
    k.when(anyLane(fails), [&] {
      kernel::FaultOp::create(k.ir(), k.location(), static_cast<uint32_t>(guard.getFault()));
    });
    Val value = lookup(guard.getValue());
    return Vals{select(holds, value, value.like(0))};
  };
  auto [given, length] = wrappedIndexOf(guard);
  if (lanes.width != 0 || !given)
    return checked()[0];
  // The usual index takes one comparison, and its load waits for no select.
  Val index = lookup(given);
  return k.branch(index.asUnsigned() < lookup(length), [&] { return Vals{index}; }, checked)[0];
}

Val RegionEmitter::emitElementwise(Operation *op, Vals operands) {
  using namespace arith;
  Type type = op->getResult(0).getType();
  bool narrows = ranges.worksInInt32(op);
  auto computedType = [&](Type own) {
    return narrows && own.isIntOrIndex() && bitsOfLane(own) == 64 ? k.ir().getI32Type() : own;
  };
  for (Val &operand : operands)
    operand = broadcast(convert(operand, computedType(operand.elementType())), lanes.width);
  // What an idle lane holds must not trap.
  if (isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, ShLIOp, ShRSIOp, ShRUIOp>(op) &&
      !matchPattern(operands[1].get(), m_Constant()))
    if (Val active = ActiveLanes{lanes, mask}.orNull(k))
      operands[1] = select(active, operands[1], operands[1].like(1));
  return convert(k.apply(op->getName().getStringRef(), valuesOf(operands),
                         VectorType::get(lanes.width, computedType(type)), op->getAttrs()),
                 type);
}

std::optional<RegionEmitter::Progression> RegionEmitter::progressionOf(Value value) {
  using namespace arith;
  Operation *op = value.getDefiningOp();
  if (auto coordinate = dyn_cast_if_present<graph::IndexOp>(op)) {
    const Index &index = indices[coordinate.getDim()];
    std::optional<int64_t> stride = index.strideOf(Lanes::variable);
    return stride ? std::optional(Progression{k.value(inLane(index, 0)), *stride}) : std::nullopt;
  }
  if (Val own = lookup(value); own.lanes() == 0)
    return Progression{own, 0};
  if (!isa_and_nonnull<AddIOp, SubIOp, MulIOp, IndexCastOp>(op) ||
      bitsOfLane(op->getOperand(0).getType()) != 64 || bitsOfLane(value.getType()) != 64)
    return std::nullopt;
  std::optional<Progression> lhs = progressionOf(op->getOperand(0));
  if (!lhs)
    return std::nullopt;
  if (isa<IndexCastOp>(op))
    return Progression{convert(lhs->first, value.getType()), lhs->stride};
  if (isa<MulIOp>(op)) {
    APInt factor;
    if (!matchPattern(op->getOperand(1), m_ConstantInt(&factor)) || !factor.isSignedIntN(32) ||
        !llvm::isInt<24>(lhs->stride))
      return std::nullopt;
    return Progression{lhs->first * factor.getSExtValue(), lhs->stride * factor.getSExtValue()};
  }
  std::optional<Progression> rhs = progressionOf(op->getOperand(1));
  if (!rhs)
    return std::nullopt;
  return isa<AddIOp>(op) ? Progression{lhs->first + rhs->first, lhs->stride + rhs->stride}
                         : Progression{lhs->first - rhs->first, lhs->stride - rhs->stride};
}

SmallVector<LaneIndex> RegionEmitter::indicesInto(Value tensor, ValueRange values) {
  SmallVector<LaneIndex> at;
  for (auto [value, size] : llvm::zip_equal(values, graph::shapeOf(tensor))) {
    if (auto coordinate = value.getDefiningOp<graph::IndexOp>()) {
      at.push_back(laneIndexOf(indices[coordinate.getDim()], size));
      continue;
    }
    Val index = lookup(value);
    if (index.lanes() == 0) {
      at.push_back({k.bind(index, 0, size - 1), {}});
      continue;
    }
    at.push_back({std::nullopt, index});
    std::optional<Progression> steps = progressionOf(value);
    int64_t reach = steps ? steps->stride * (lanes.count - 1) : size;
    if (std::abs(reach) < size)
      at.back().symbolic = k.bind(steps->first, std::max<int64_t>(-reach, 0),
                                  size - 1 - std::max<int64_t>(reach, 0)) +
                           lanes.index() * steps->stride;
  }
  return at;
}

} // namespace castnn
