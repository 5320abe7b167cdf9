// Decides which tensors share a buffer, and adds a copy wherever one cannot be written straight to
// where it is needed. It works backward, so that a destination is known before what fills it.
#include "compiler/expand/Expand.h"
#include "compiler/memory/FusedGroups.h"
#include "compiler/memory/MemoryPasses.h"
#include "compiler/memory/OperandStrides.h"
#include "compiler/memory/Overwrite.h"
#include "compiler/memory/Placement.h"
#include "compiler/memory/Planes.h"
#include "compiler/rewrite/Digits.h"
#include "compiler/rewrite/Fusion.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Weights.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

/// Memory that a tensor must be in, and the span of its block for which that memory is free.
struct Slot {
  PlaceAttr place;
  /// What the memory holds before: a loop's argument, or an input that is state.
  Value previous;
  /// The last op to use `previous`, if any does.
  Operation *freeFrom = nullptr;
  /// The routine or loop that starts from this memory's contents and changes them.
  Operation *changedAt = nullptr;

  Slot withStrides(ArrayRef<int64_t> strides) const {
    MLIRContext *context = place.getContext();
    return {PlaceAttr::get(context, place.getSpace(), place.getIndex(), place.getOffset(),
                           DenseI64ArrayAttr::get(context, strides)),
            previous, freeFrom, changedAt};
  }
};

class BufferAssigner {
public:
  explicit BufferAssigner(func::FuncOp model) : model(model), context(model.getContext()) {}

  void run() {
    copyVaryingPorts();
    forEachOp(model.getBody(), [&](Operation *op) {
      if (bypassViews(op) && (isHeavyOp(op) || isa<ConcatOp, YieldOp, func::ReturnOp>(op)))
        for (OpOperand &operand : op->getOpOperands())
          computeInOrderOfUse(operand);
    });
    // A view that a copy has replaced would keep the map that is now part of that copy.
    eraseDeadOps(model.front());
    forEachOp(model.getBody(), [&](Operation *op) {
      if (isHeavyOp(op))
        for (OpOperand &operand : op->getOpOperands())
          makeStridesAcceptable(operand);
    });
    placeUpdatedStates();
    assignBlock(model.front(), outputSlots());
  }

private:
  /// The caller's elements are dense for a run's sizes, and all other tensors have the strides of
  /// their bounds. One map converts each port, and no other op touches it.
  void copyVaryingPorts() {
    OpBuilder ir = OpBuilder::atBlockBegin(&model.front());
    for (BlockArgument input : model.getArguments()) {
      PortAttr port = inputPort(model, input.getArgNumber());
      if (!port || !port.getSizes() || input.use_empty())
        continue;
      Value copy = withSizes(GraphBuilder(ir, input.getLoc()).copy(input), port.getSizes());
      input.replaceUsesWithIf(
          copy, [&](OpOperand &use) { return !copy.getDefiningOp()->isAncestor(use.getOwner()); });
    }
    ir.setInsertionPoint(&model.front().back());
    for (OpOperand &output : model.front().back().getOpOperands()) {
      PortAttr port = outputPort(model, output.getOperandNumber());
      if (!port || !port.getSizes())
        continue;
      Value source = output.get();
      Box box = boxOfPort(port, source);
      SizeExprs sizes;
      for (const Box::Axis &axis : box.axes())
        sizes.push_back(axis.size);
      output.set(withSizes(GraphBuilder(ir, rootOf(source).getLoc()).copy(source),
                           varyingSizes(context, sizes)));
      inlineMaps(output.get().getDefiningOp());
    }
  }

  /// Makes `operand` a dense copy of itself, or a reshape of one, and gives the copying map.
  static Value insertCopy(OpOperand &operand) {
    OpBuilder ir(operand.getOwner());
    Value source = operand.get();
    GraphBuilder graph(ir, rootOf(source).getLoc());
    ArrayRef<int64_t> shape = shapeOf(source);
    Digits digits = digitsOf(rootOffset(source), shape);
    if (splitsIntoLongRuns(digits))
      source = graph.reshape(source, changeDomain(shape, digits.digits).shape);
    Value copy = graph.copy(source);
    operand.set(graph.reshape(copy, shape));
    return copy;
  }

  /// A map that would have to be copied to suit its one user becomes that copy.
  void computeInOrderOfUse(OpOperand &operand) {
    Value tensor = operand.get();
    Value root = rootOf(tensor);
    if (root == tensor || !root.getDefiningOp<MapOp>() || !isUsedOnlyBy(root, operand.getOwner()))
      return;
    if (isHeavyOp(operand.getOwner()) && acceptsStrides(operand, denseStrides(shapeOf(root))))
      return;
    std::optional<Shape> strides = rootStridesFor(tensor, denseStrides(shapeOf(tensor)));
    if (strides && canHaveStrides(root, *strides))
      return;
    Operation *copy = insertCopy(operand).getDefiningOp();
    if (!inlineMaps(copy))
      replaceOperand(operand, tensor);
  }

  Shape plannedStrides(Value root) {
    auto chosen = chosenStrides.find(root);
    return chosen == chosenStrides.end() ? naturalStrides(root) : chosen->second;
  }

  void makeStridesAcceptable(OpOperand &operand) {
    Value tensor = operand.get();
    Value root = rootOf(tensor);
    if (acceptsStrides(operand, plannedStrides(root)))
      return;
    if (isConstantTensor(root) && elementCount(tensor) <= elementCount(root) &&
        foldToConstant(tensor))
      return;
    if (isa_and_nonnull<ProducerOp, ConcatOp>(root.getDefiningOp())) {
      std::optional<Shape> strides = rootStridesFor(tensor, denseStrides(shapeOf(tensor)));
      if (strides && canHaveStrides(root, *strides)) {
        chosenStrides[root] = *strides;
        return;
      }
    }
    // One copy serves every later op of the block that has the same trouble.
    Value &copy = operandCopies[{tensor, operand.getOwner()->getBlock()}];
    if (copy)
      return operand.set(copy);
    insertCopy(operand);
    copy = operand.get();
  }

  PlaceAttr newBuffer(ArrayRef<int64_t> strides) {
    return PlaceAttr::get(context, MemorySpace::Arena, bufferCount++, 0,
                          DenseI64ArrayAttr::get(context, strides));
  }

  /// Whether routines, such as scatters, make `tensor` by changing `input`.
  static bool isUpdateOf(Value tensor, Value input) {
    auto result = dyn_cast<OpResult>(rootOf(tensor));
    auto routine = result ? dyn_cast<RoutineOp>(result.getOwner()) : nullptr;
    if (!routine || result.getResultNumber() >= routine.getInits().size())
      return false;
    Value init = routine.getInits()[result.getResultNumber()];
    return rootOf(init) == input || isUpdateOf(init, input);
  }

  /// Such a state is found in its output. The host copies it there if the two are not one buffer.
  void placeUpdatedStates() {
    for (BlockArgument input : model.getArguments()) {
      std::optional<int64_t> output = stateOutputOf(model, input.getArgNumber());
      if (!output)
        continue;
      OpOperand &returned = model.front().back().getOpOperand(*output);
      if (isUpdateOf(returned.get(), input))
        model.setArgAttr(input.getArgNumber(), placesAttrName,
                         ArrayAttr::get(context, placeOfResult(returned)));
    }
  }

  SmallVector<Slot> outputSlots() {
    SmallVector<Slot> outputs;
    for (OpOperand &result : model.front().back().getOpOperands())
      outputs.push_back({placeOfResult(result)});
    for (BlockArgument input : model.getArguments())
      for (Slot &output : outputs)
        if (bufferOf(input, model) == Buffer(output.place.getSpace(), output.place.getIndex()))
          output.previous = input;
    return outputs;
  }

  static Operation *lastUser(Value root, Block &block) {
    Operation *last = nullptr;
    allUses(root, [&](OpOperand &use) {
      Operation *user = block.findAncestorOpInBlock(*use.getOwner());
      if (!last || last->isBeforeInBlock(user))
        last = user;
      return true;
    });
    return last;
  }

  /// Whether `tensor` is a loop's argument or a state that is in `slot` already.
  static bool isAlreadyIn(Value tensor, const Slot &slot) {
    if (rootOf(tensor) != slot.previous)
      return false;
    PlaceAttr held = placeOf(slot.previous);
    return held.getSpace() == slot.place.getSpace() && liesAt(tensor, held, slot.place);
  }

  /// `destinations` are for the operands of the block's terminator.
  void assignBlock(Block &block, SmallVector<Slot> destinations) {
    MutableArrayRef<OpOperand> yielded = block.getTerminator()->getOpOperands();
    // A value that another will replace is saved first, which is all that a swap needs.
    llvm::SmallDenseSet<Value> replaced;
    for (const Slot &slot : destinations)
      replaced.insert(slot.previous);
    for (auto [operand, slot] : llvm::zip_equal(yielded, destinations))
      if (replaced.contains(rootOf(operand.get())) && !isAlreadyIn(operand.get(), slot))
        insertCopy(operand);
    for (Slot &slot : destinations)
      slot.freeFrom = slot.previous ? lastUser(slot.previous, block) : nullptr;
    for (auto [operand, slot] : llvm::zip_equal(yielded, destinations))
      require(operand, slot);

    for (Operation *op = block.back().getPrevNode(); op; op = op->getPrevNode())
      if (isa<GraphDialect>(op->getDialect()) && !isa<ViewOp, ConstantOp, BindOp, DrawOp>(op))
        assignOp(op);
  }

  void assignOp(Operation *op) {
    SmallVector<Slot> results;
    SmallVector<Attribute> places;
    for (Value result : op->getResults()) {
      auto taken = slots.find(result);
      results.push_back(taken != slots.end() ? taken->second
                                             : Slot{newBuffer(plannedStrides(result))});
      places.push_back(results.back().place);
    }
    op->setAttr(placesAttrName, ArrayAttr::get(context, places));

    if (auto concat = dyn_cast<ConcatOp>(op))
      return requirePieces(concat, results.front());
    if (isa<RoutineOp, LoopOp>(op)) {
      for (auto [init, slot] : llvm::zip(op->getOpOperands(), results))
        require(init, {slot.place, slot.previous, slot.freeFrom, op});
    }
    if (!isa<IfOp, LoopOp>(op))
      return;
    for (Region &region : op->getRegions()) {
      SmallVector<Slot> destinations;
      for (auto [number, slot] : llvm::enumerate(results))
        destinations.push_back(
            {slot.place, isa<LoopOp>(op) ? region.getArgument(number) : Value()});
      assignBlock(region.front(), destinations);
    }
  }

  void requirePieces(ConcatOp concat, Slot slot) {
    int64_t step =
        slot.place.getStrides()[concat.getAxis()] * elementBytes(concat.getType().getElementType());
    for (OpOperand &piece : concat->getOpOperands()) {
      PlaceAttr place = slot.place;
      require(piece, slot);
      slot.place = PlaceAttr::get(context, place.getSpace(), place.getIndex(),
                                  place.getOffset() + shapeOf(piece.get())[concat.getAxis()] * step,
                                  place.getStrides());
    }
  }

  /// Sees to it that `operand` is in `slot` when its op is reached.
  void require(OpOperand &operand, const Slot &slot) {
    if (elementCount(operand.get()) == 0 || isAlreadyIn(operand.get(), slot) ||
        writeDirectly(operand, slot))
      return;
    Value copy = insertCopy(operand);
    slots[copy] =
        slot.withStrides(*rootStridesFor(operand.get(), slot.place.getStrides().asArrayRef()));
  }

  bool writeDirectly(OpOperand &operand, Slot slot) {
    auto root = dyn_cast<OpResult>(rootOf(operand.get()));
    if (!root || isConstantTensor(root) || slots.contains(root) ||
        root.getParentBlock() != operand.getOwner()->getBlock())
      return false;
    std::optional<Shape> strides =
        rootStridesFor(operand.get(), slot.place.getStrides().asArrayRef());
    if (!strides || !canHaveStrides(root, *strides))
      return false;
    slot = slot.withStrides(*strides);
    if (!isFreeInTime(root, slot) || !isDeadInTime(root, operand, slot))
      return false;
    slots[root] = slot;
    return true;
  }

  static bool isFreeInTime(OpResult root, const Slot &slot) {
    if (!slot.freeFrom || slot.freeFrom->isBeforeInBlock(root.getOwner()))
      return true;
    return slot.freeFrom == root.getOwner() &&
           mayOverwrite(root, slot.place, slot.previous, placeOf(slot.previous));
  }

  static bool isDeadInTime(Value root, OpOperand &operand, const Slot &slot) {
    return !slot.changedAt || allUses(root, [&](OpOperand &use) {
      Operation *user = root.getParentBlock()->findAncestorOpInBlock(*use.getOwner());
      return &use == &operand || user->isBeforeInBlock(slot.changedAt);
    });
  }

  func::FuncOp model;
  MLIRContext *context;
  int64_t bufferCount = 0;
  /// For results that are not dense, because a heavy op reads them in another order.
  llvm::DenseMap<Value, Shape> chosenStrides;
  llvm::DenseMap<std::pair<Value, Block *>, Value> operandCopies;
  /// For results that are written into another's memory.
  llvm::DenseMap<Value, Slot> slots;
};

} // namespace

/// A group's tasks run at once, so no layer may write a buffer that any reads from outside.
static bool canStayFused(ArrayRef<Operation *> layers, func::FuncOp model) {
  SmallVector<Buffer> written;
  for (auto [number, layer] : llvm::enumerate(layers)) {
    if (number > 0 && nextComputation(layers[number - 1]) != layer)
      return false;
    written.push_back(bufferOf(layer->getResult(0), model));
  }
  for (Operation *layer : layers)
    for (Value root : llvm::map_to_vector(tensorsUsedBy(layer), rootOf))
      if (!isConstantTensor(root) && !llvm::is_contained(layers, root.getDefiningOp()) &&
          llvm::is_contained(written, bufferOf(root, model)))
        return false;
  return true;
}

void assignBuffers(func::FuncOp model) {
  // Meanwhile a group's layers are ordinary ops, which may write straight into a destination.
  SmallVector<std::pair<Attribute, SmallVector<Operation *>>> groups;
  forEachOp(model.getBody(), [&](Operation *op) {
    if (auto group = dyn_cast<DepthFirstOp>(op)) {
      Attribute schedule = scheduleOf(group);
      groups.emplace_back(schedule, unfuse(group));
    }
  });
  BufferAssigner(model).run();
  for (auto &[schedule, layers] : groups) {
    if (schedule && canStayFused(layers, model)) {
      fuseDepthFirst(layers, schedule);
      continue;
    }
    for (Operation *layer : layers)
      layer->removeAttr(scheduleAttrName);
  }
}

} // namespace castnn
