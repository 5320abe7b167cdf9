// Copies the block of a scalar region to other coordinates, and simplifies it on the way.
#include "compiler/constants/HostTensor.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

class ScalarCopier {
public:
  ScalarCopier(ElementBuilder &b, ArrayRef<Index> at, ReadOverride replaceRead)
      : b(b), at(at), replaceRead(replaceRead) {}

  /// Gives the operands of the block's terminator.
  SmallVector<Value> copy(Block &block, ValueRange arguments) {
    mapping.map(block.getArguments(), arguments);
    for (Operation &op : block.without_terminator())
      copy(&op);
    return llvm::map_to_vector(block.getTerminator()->getOperands(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  }

private:
  Val lookup(Value value) { return value ? b.wrap(mapping.lookupOrDefault(value)) : Val(); }

  void copy(Operation *op) {
    if (Val value = simplified(op))
      return mapping.map(op->getResult(0), value.get());
    if (op->getNumRegions() > 0)
      return copyControlFlow(op);
    Operation *twin = b.ir().clone(*op, mapping);
    SmallVector<Value, 1> folded;
    if (succeeded(b.ir().tryFold(twin, folded)) && !folded.empty()) {
      mapping.map(op->getResults(), folded);
      twin->erase();
    }
  }

  Val simplified(Operation *op) {
    if (auto index = dyn_cast<IndexOp>(op))
      return b.value(at[index.getDim()]);
    if (auto read = dyn_cast<ReadOp>(op))
      return copyRead(read);
    if (auto gather = dyn_cast<GatherOp>(op))
      return overrideGather(gather);
    if (auto guard = dyn_cast<GuardOp>(op))
      return matchPattern(lookup(guard.getHolds()).get(), m_One()) ? lookup(guard.getValue())
                                                                   : Val();
    if (auto power = dyn_cast<math::PowFOp>(op))
      return smallPower(lookup(power.getLhs()), lookup(power.getRhs()));
    return {};
  }

  static Val smallPower(Val base, Val exponent) {
    std::optional<double> known = constantOf(exponent.get());
    if (known == 2)
      return base * base;
    return known == 3 ? base * base * base : Val();
  }

  Val copyRead(ReadOp read) {
    Indices indices = applyMap(read.getMap(), at);
    if (read.getPadding() && !isInside(indices, shapeOf(read.getTensor()))) {
      RootElement element = throughViewsPadded(read.getTensor(), indices);
      return b.read(element.root, element.indices, lookup(read.getPadding()));
    }
    RootElement element = throughViews(read.getTensor(), indices);
    if (Val value = knownElement(element))
      return value;
    if (Val value = replaceRead ? replaceRead(b, element.root, element.indices) : Val())
      return value;
    return b.read(element.root, element.indices);
  }

  Val knownElement(const RootElement &element) {
    auto constant = element.root.getDefiningOp<ConstantOp>();
    if (!constant)
      return {};
    HostTensor data = constantData(constant);
    std::optional<int64_t> position = linearize(element.indices, data.shape()).asConstant();
    if (position ? *position < 0 || *position >= data.size() : !data.isSplat())
      return {};
    return b.create<arith::ConstantOp>(data.attributeAt(position.value_or(0)));
  }

  Val overrideGather(GatherOp gather) {
    if (!replaceRead)
      return {};
    Indices indices;
    for (auto [value, size] : llvm::zip_equal(gather.getIndices(), shapeOf(gather.getTensor()))) {
      auto coordinate = value.getDefiningOp<IndexOp>();
      indices.push_back(coordinate ? at[coordinate.getDim()] : b.bind(lookup(value), 0, size - 1));
    }
    RootElement element = throughViews(gather.getTensor(), indices);
    Val value = replaceRead(b, element.root, element.indices);
    if (!value)
      return {};
    // What replaces the gather may do without an index, but the run must still fail for a bad one.
    for (Value index : gather.getIndices())
      if (lookup(index).get().use_empty())
        for (GuardOp guard : guardsBehind(index))
          value = b.guard(lookup(guard.getHolds()), value, guard.getFault());
    return value;
  }

  static SmallVector<GuardOp> guardsBehind(Value scalar) {
    SmallVector<GuardOp> guards;
    llvm::SmallSetVector<Value, 8> values;
    values.insert(scalar);
    for (size_t next = 0; next < values.size(); ++next) {
      Operation *op = values[next].getDefiningOp();
      if (auto guard = dyn_cast_or_null<GuardOp>(op))
        guards.push_back(guard);
      if (op && !isa<RankedTensorType>(values[next].getType()))
        values.insert_range(op->getOperands());
    }
    return guards;
  }

  void copyControlFlow(Operation *op) {
    APInt known;
    if (auto branch = dyn_cast<scf::IfOp>(op);
        branch && matchPattern(lookup(branch.getCondition()).get(), m_ConstantInt(&known))) {
      Region &taken = known.isZero() ? branch.getElseRegion() : branch.getThenRegion();
      if (!taken.empty())
        mapping.map(op->getResults(), copy(taken.front(), {}));
      return;
    }
    Operation *twin = b.ir().cloneWithoutRegions(*op, mapping);
    OpBuilder::InsertionGuard guard(b.ir());
    for (auto [from, to] : llvm::zip_equal(op->getRegions(), twin->getRegions())) {
      if (from.empty())
        continue;
      Block *block = b.ir().createBlock(&to);
      for (BlockArgument argument : from.getArguments())
        block->addArgument(argument.getType(), argument.getLoc());
      copy(from.front(), block->getArguments());
      b.ir().clone(*from.front().getTerminator(), mapping);
    }
  }

  ElementBuilder &b;
  ArrayRef<Index> at;
  ReadOverride replaceRead;
  IRMapping mapping;
};

} // namespace

Val copyScalars(ElementBuilder &b, Block &source, ArrayRef<Index> at, ValueRange arguments,
                ReadOverride replaceRead) {
  SmallVector<Value> yielded = ScalarCopier(b, at, replaceRead).copy(source, arguments);
  return yielded.empty() ? Val() : b.wrap(yielded.front());
}

} // namespace castnn
