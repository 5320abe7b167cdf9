// Loop distribution, interchange and scalar expansion: each straight stretch of code gets a copy of
// the loop, and a vector that a later stretch needs gets a slot for each trip.
#include "targets/cpu/generate/LoopInterchange.h"

#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

class LoopSinker {
public:
  LoopSinker(KernelBuilder &k, scf::ForOp loop, int64_t mostTrips)
      : k(k), loop(loop), mostTrips(mostTrips) {}

  void run() {
    kinds[loop.getInductionVar()] = Kind::Recomputed;
    if (!classify(*loop.getBody()) || !llvm::all_of(crossing(), fitsSlot))
      return;
    OpBuilder::InsertionGuard guard(k.ir());
    k.ir().setInsertionPoint(loop);
    for (Value value : crossing())
      slots[value] = newSlots(value);
    emitBlock(*loop.getBody(), {});
    loop.erase();
  }

private:
  /// The same in all trips; a pure function of the trip's number; or neither.
  enum class Kind : uint8_t { Uniform, Recomputed, Varying };

  static bool fitsSlot(Value value) {
    auto type = dyn_cast<VectorType>(value.getType());
    return type && type.getRank() == 1 && !type.getElementType().isInteger(1);
  }

  static Lanes lanesOf(Value vector) {
    return Lanes::full(cast<VectorType>(vector.getType()).getDimSize(0));
  }

  Pointer newSlots(Value vector) {
    return k.scratch("carried", cast<VectorType>(vector.getType()).getElementType(),
                     mostTrips * lanesOf(vector).width);
  }

  Kind kindOf(Operation *op) const {
    if (op->getNumRegions() > 0 || !isMemoryEffectFree(op))
      return Kind::Varying;
    Kind kind = Kind::Uniform;
    for (Value operand : op->getOperands())
      kind = std::max(kind, kinds.lookup(operand));
    return kind;
  }

  /// Also finds the stretches, each of which an inner loop or a terminator ends.
  bool classify(Block &block) {
    SmallVector<Operation *> stretch;
    for (Operation &op : block) {
      auto inner = dyn_cast<scf::ForOp>(op);
      for (Value result : op.getResults())
        kinds[result] = kindOf(&op);
      if (inner || &op == block.getTerminator())
        stretches[&op] = std::exchange(stretch, {});
      else if (kindOf(&op) == Kind::Varying)
        stretch.push_back(&op);
      if (!inner)
        continue;
      for (Value carried : inner.getRegionIterArgs())
        kinds[carried] = Kind::Varying;
      auto isUniform = [&](Value bound) { return kinds.lookup(bound) == Kind::Uniform; };
      if (!llvm::all_of(inner->getOperands().take_front(inner.getNumControlOperands()),
                        isUniform) ||
          !llvm::all_of(inner.getResults(), fitsSlot) || !classify(*inner.getBody()))
        return false;
    }
    return true;
  }

  /// What one stretch computes and another uses.
  SmallVector<Value> crossing() const {
    SmallVector<Value> values;
    for (const auto &[end, ops] : stretches) {
      auto isOutside = [&, end = end](Operation *user) {
        Operation *holder = end->getBlock()->findAncestorOpInBlock(*user);
        return user != end && !holder->isBeforeInBlock(end);
      };
      for (Operation *op : ops)
        for (Value result : op->getResults())
          if (llvm::any_of(result.getUsers(), isOutside))
            values.push_back(result);
    }
    return values;
  }

  /// What `block` yields goes to the slots of `carried`.
  void emitBlock(Block &block, ValueRange carried) {
    for (Operation &op : block.without_terminator()) {
      if (auto inner = dyn_cast<scf::ForOp>(op))
        emitInnerLoop(inner);
      else if (kindOf(&op) == Kind::Uniform)
        k.ir().clone(op, uniform);
    }
    emitStretch(block.getTerminator(), block.getTerminator()->getOperands(), carried);
  }

  void emitInnerLoop(scf::ForOp inner) {
    for (auto [carried, result] : llvm::zip_equal(inner.getRegionIterArgs(), inner.getResults())) {
      Pointer shared = newSlots(result);
      slots[carried] = shared;
      slots[result] = shared;
    }
    emitStretch(inner, inner.getInitArgs(), inner.getResults());
    OpBuilder::InsertionGuard guard(k.ir());
    openLike(inner, uniform);
    emitBlock(*inner.getBody(), inner.getResults());
  }

  /// Goes on inside a new loop with the bounds of `model`, which carries nothing.
  Val openLike(scf::ForOp model, IRMapping &mapping) {
    auto twin = scf::ForOp::create(
        k.ir(), model.getLoc(), mapping.lookupOrDefault(model.getLowerBound()),
        mapping.lookupOrDefault(model.getUpperBound()), mapping.lookupOrDefault(model.getStep()));
    twin.getInductionVar().setLoc(model.getInductionVar().getLoc());
    mapping.map(model.getInductionVar(), twin.getInductionVar());
    k.ir().setInsertionPointToStart(twin.getBody());
    return k.wrap(twin.getInductionVar());
  }

  /// The stretch before `end`, which then writes `sources` to the slots of `destinations`.
  void emitStretch(Operation *end, ValueRange sources, ValueRange destinations) {
    if (stretches[end].empty() && sources.empty())
      return;
    OpBuilder::InsertionGuard guard(k.ir());
    IRMapping mapping = uniform;
    trip = k.bind(openLike(loop, mapping) - k.wrap(loop.getLowerBound()), 0, mostTrips - 1);
    auto save = [&](Value value, Value destination) {
      slotOf(destination).storeVector(k.wrap(mapping.lookupOrDefault(value)), lanesOf(value));
    };
    for (Operation *op : stretches[end]) {
      copy(op, mapping);
      for (Value result : op->getResults())
        if (slots.contains(result))
          save(result, result);
    }
    for (Value source : sources)
      fetch(source, mapping);
    for (auto [source, destination] : llvm::zip_equal(sources, destinations))
      save(source, destination);
  }

  Pointer slotOf(Value value) { return slots[value] + trip * lanesOf(value).width; }

  void copy(Operation *op, IRMapping &mapping) {
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        fetch(operand, mapping);
    });
    k.ir().clone(*op, mapping);
  }

  void fetch(Value value, IRMapping &mapping) {
    if (mapping.contains(value))
      return;
    if (slots.contains(value))
      mapping.map(value, slotOf(value).loadVector(lanesOf(value)).get());
    else if (kinds.lookup(value) == Kind::Recomputed)
      copy(value.getDefiningOp(), mapping);
  }

  KernelBuilder &k;
  scf::ForOp loop;
  int64_t mostTrips;
  llvm::DenseMap<Value, Kind> kinds;
  /// By the op that ends each.
  llvm::MapVector<Operation *, SmallVector<Operation *>> stretches;
  llvm::DenseMap<Value, Pointer> slots;
  IRMapping uniform;
  /// In the stretch that is being built.
  Index trip;
};

} // namespace

void sinkLoop(KernelBuilder &k, scf::ForOp loop, int64_t mostTrips, int64_t jammedSteps) {
  SmallVector<scf::ForOp> innermost;
  loop.getBody()->walk([&](scf::ForOp inner) {
    if (inner.getOps<scf::ForOp>().empty())
      innermost.push_back(inner);
  });
  for (scf::ForOp inner : innermost)
    (void)loopUnrollByFactor(inner, jammedSteps);
  LoopSinker(k, loop, mostTrips).run();
}

} // namespace castnn::cpu
