// Checks a memory plan against what generators count on. It shares no liveness with the planner: it
// goes through the ops in order, and looks at what each one's results would destroy.
#include "compiler/memory/Footprint.h"
#include "compiler/memory/FusedGroups.h"
#include "compiler/memory/MemoryPasses.h"
#include "compiler/memory/OperandStrides.h"
#include "compiler/memory/Overwrite.h"
#include "compiler/memory/Placement.h"
#include "compiler/memory/Planes.h"
#include "compiler/rewrite/Graph.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

Footprint footprintOf(Value root) {
  PlaceAttr place = placeOf(root);
  return {place.getOffset(), shapeOf(root), place.getStrides().asArrayRef(),
          elementBytes(typeOf(root).getElementType())};
}

bool hasPlaces(Operation *op) {
  return isa<ProducerOp, RoutineOp, ConcatOp, IfOp, LoopOp, DepthFirstOp>(op) && !groupOf(op);
}

/// Whether `tensor` needs no copy to be at `place`.
bool isAt(Value tensor, PlaceAttr place) {
  if (elementCount(tensor) == 0)
    return true;
  Value root = rootOf(tensor);
  PlaceAttr held = placeOf(root);
  if (!held || held.getSpace() != place.getSpace() || held.getIndex() != place.getIndex())
    return false;
  // Equal offsets need not simplify to one expression, as after some reshapes.
  return liesAt(tensor, held, place) ||
         (held.getOffset() == place.getOffset() &&
          rootStridesFor(tensor, place.getStrides().asArrayRef()) == storedStrides(root));
}

struct LiveTensor {
  Value root;
  Buffer buffer;
  Footprint bytes;
  /// The last op of the block that needs it; null if it outlives the block.
  Operation *lastUser;
};

class PlanVerifier {
public:
  PlanVerifier(func::FuncOp model, int64_t arenaBytes) : model(model), arenaBytes(arenaBytes) {}

  LogicalResult run() {
    bool holds = true;
    // Each check relies on the one before.
    for (auto check : {&PlanVerifier::verifyPlaces, &PlanVerifier::verifyOperands})
      forEachOp(model.getBody(),
                [&](Operation *op) { holds = holds && succeeded((this->*check)(op)); });
    return success(holds && succeeded(verifyLifetimes(model.front(), {})));
  }

private:
  int64_t capacityOf(PlaceAttr place) {
    if (place.getSpace() == MemorySpace::Arena)
      return place.getIndex() == 0 ? arenaBytes : 0;
    for (OpOperand &result : model.front().back().getOpOperands())
      if (PlaceAttr own = placeOfResult(result);
          own.getSpace() == place.getSpace() && own.getIndex() == place.getIndex())
        return tensorBytes(typeOf(result.get()));
    return 0;
  }

  LogicalResult verifyPlaces(Operation *op) {
    if (!hasPlaces(op))
      return success();
    if (!op->hasAttr(placesAttrName))
      return op->emitOpError("has no places for its results");
    for (Value result : op->getResults()) {
      if (elementCount(result) == 0)
        continue;
      PlaceAttr place = placeOf(result);
      ArrayRef<int64_t> strides = place.getStrides().asArrayRef();
      // This also keeps the sums of a footprint from overflowing.
      constexpr int64_t farthest = int64_t{1} << 48;
      auto isInRange = [&](auto axis) {
        auto [size, stride] = axis;
        return size == 1 || (stride >= 0 && stride <= farthest / size);
      };
      if (!canBeWrittenWith(result, strides) ||
          !llvm::all_of(llvm::zip_equal(shapeOf(result), strides), isInRange) ||
          Footprint(0, shapeOf(result), strides, 1).repeatsBytes())
        return op->emitOpError("needs strides that nest, of which the last is 1");
      if (place.getOffset() % elementBytes(typeOf(result).getElementType()) != 0)
        return op->emitOpError("has a result that is not aligned for its elements");
      if (place.getOffset() > farthest || footprintOf(result).end() > capacityOf(place))
        return op->emitOpError("has a result that lies outside the arena and the outputs");
      if (bufferStartOf(result) < 0 || bufferStartOf(result) > place.getOffset())
        return op->emitOpError("has a result that lies before the start of its buffer");
    }
    return success();
  }

  /// Where each operand of an op that only passes tensors on must be already.
  SmallVector<PlaceAttr> destinationsOf(Operation *op) {
    MLIRContext *context = op->getContext();
    SmallVector<PlaceAttr> places;
    if (auto concat = dyn_cast<ConcatOp>(op)) {
      PlaceAttr whole = placeOf(concat);
      int64_t offset = whole.getOffset();
      for (Value piece : concat.getInputs()) {
        places.push_back(PlaceAttr::get(context, whole.getSpace(), whole.getIndex(), offset,
                                        whole.getStrides()));
        offset += shapeOf(piece)[concat.getAxis()] * whole.getStrides()[concat.getAxis()] *
                  elementBytes(concat.getType().getElementType());
      }
    } else if (isa<RoutineOp, LoopOp>(op)) {
      places = llvm::map_to_vector(op->getResults(), placeOf);
    } else if (isa<YieldOp>(op) && isa<IfOp, LoopOp>(op->getParentOp())) {
      places = llvm::map_to_vector(op->getParentOp()->getResults(), placeOf);
    } else if (isa<func::ReturnOp>(op)) {
      places = llvm::map_to_vector(op->getOpOperands(), placeOfResult);
    }
    return places;
  }

  LogicalResult verifyOperands(Operation *op) {
    for (auto [operand, place] : llvm::zip(op->getOpOperands(), destinationsOf(op)))
      if (!isAt(operand.get(), place))
        return op->emitOpError("needs its operand ")
               << operand.getOperandNumber() << " at " << place;
    for (OpOperand &operand : op->getOpOperands())
      if (!acceptsStrides(operand, storedStrides(rootOf(operand.get()))))
        return op->emitOpError("has no kernel for the strides of its operand ")
               << operand.getOperandNumber();
    return success();
  }

  static DenseMap<Value, Operation *> lastUsersIn(Block &block) {
    DenseMap<Value, Operation *> lastUsers;
    for (Operation &op : block)
      if (!isa<ViewOp>(op))
        for (Value tensor : tensorsUsedBy(&op))
          lastUsers[rootOf(tensor)] = &op;
    return lastUsers;
  }

  /// `live` are the tensors from outside `block`.
  LogicalResult verifyLifetimes(Block &block, SmallVector<LiveTensor, 0> live) {
    DenseMap<Value, Operation *> lastUsers = lastUsersIn(block);
    auto define = [&](Value root) {
      if (Operation *user = lastUsers.lookup(root))
        live.push_back({root, bufferOf(root, model), footprintOf(root), user});
    };
    for (LiveTensor &tensor : live)
      if (tensor.lastUser)
        tensor.lastUser = lastUsers.lookup(tensor.root);
    llvm::for_each(block.getArguments(), define);

    for (Operation &op : block) {
      if (!hasPlaces(&op) && !isa<BindOp>(op))
        continue;
      if (failed(isa<IfOp, LoopOp>(op) ? verifyRegions(&op, live) : verifyWrites(&op, live)))
        return failure();
      llvm::erase_if(live, [&](const LiveTensor &tensor) { return tensor.lastUser == &op; });
      llvm::for_each(op.getResults(), define);
    }
    return success();
  }

  /// What a loop reads from outside is needed again by its next trip.
  LogicalResult verifyRegions(Operation *op, ArrayRef<LiveTensor> live) {
    for (Region &region : op->getRegions()) {
      DenseMap<Value, Operation *> usedInside = lastUsersIn(region.front());
      SmallVector<LiveTensor, 0> outer;
      for (LiveTensor tensor : live) {
        if (tensor.lastUser == op && !usedInside.contains(tensor.root))
          continue;
        if (tensor.lastUser != op || isa<LoopOp>(op))
          tensor.lastUser = nullptr;
        outer.push_back(tensor);
      }
      if (failed(verifyLifetimes(region.front(), std::move(outer))))
        return failure();
    }
    return success();
  }

  LogicalResult verifyWrites(Operation *op, ArrayRef<LiveTensor> live) {
    if (isa<ConcatOp>(op))
      return success();
    for (OpResult result : op->getResults()) {
      Buffer buffer = bufferOf(result, model);
      Footprint written = footprintOf(result);
      for (Value earlier : op->getResults().take_front(result.getResultNumber()))
        if (bufferOf(earlier, model) == buffer && footprintOf(earlier).overlaps(written))
          return op->emitOpError("has two results that overlap");
      for (const LiveTensor &tensor : live) {
        if (tensor.buffer != buffer || !tensor.bytes.overlaps(written))
          continue;
        if (tensor.lastUser != op)
          return withTensor(op->emitOpError("overwrites a tensor that a later op needs"), tensor);
        if (!mayOverwrite(result, placeOf(result), tensor.root, placeOf(tensor.root)))
          return withTensor(op->emitOpError("overwrites a tensor that it reads at other indices"),
                            tensor);
      }
    }
    return success();
  }

  static LogicalResult withTensor(InFlightDiagnostic error, const LiveTensor &tensor) {
    return error << ": the " << tensor.root.getType() << " at " << placeOf(tensor.root);
  }

  func::FuncOp model;
  int64_t arenaBytes;
};

} // namespace

LogicalResult verifyMemoryPlan(func::FuncOp model) {
  auto arenaBytes = model->getAttrOfType<IntegerAttr>(arenaBytesAttrName);
  if (!arenaBytes)
    return model.emitOpError("has no memory plan");
  if (model.isExternal() || !llvm::all_of(model.getResultTypes(), llvm::IsaPred<RankedTensorType>))
    return model.emitOpError("is no model, which has a body and gives tensors");
  return PlanVerifier(model, arenaBytes.getInt()).run();
}

} // namespace castnn
