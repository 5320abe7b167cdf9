#include "compiler/generate/ScalarRegion.h"

#include "compiler/emit/AffineIndex.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {
namespace {

/// Copies a scalar region into a kernel, turning tensor accesses into loads and stores.
class RegionEmitter {
public:
  RegionEmitter(KernelBuilder &k, ArrayRef<Index> indices, Lanes lanes)
      : k(k), indices(indices), lanes(lanes) {}

  Val emit(Region &region, ValueRange arguments) {
    mapping.map(region.getArguments().take_front(arguments.size()), arguments);
    for (Operation &op : region.front().without_terminator())
      emit(&op);
    return graph::yieldedBy(region).empty() ? Val() : lookup(graph::yieldedBy(region)[0]);
  }

private:
  Val lookup(Value value) {
    if (auto index = value.getDefiningOp<graph::IndexOp>())
      return k.value(indices[index.getDim()]);
    if (!mapping.contains(value)) // A constant that was hoisted out of the region.
      return k.wrap(k.ir().clone(*value.getDefiningOp())->getResult(0));
    return k.wrap(mapping.lookup(value));
  }

  void emit(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([](graph::IndexOp) {})
        .Case([&](graph::SizeOp size) { define(size, k.value(k.size(size.getSize()))); })
        .Case([&](graph::ReadOp read) { define(read, emitRead(read)); })
        .Case([&](graph::GatherOp gather) {
          define(gather,
                 load(gather.getTensor(), indicesInto(gather.getTensor(), gather.getIndices())));
        })
        .Case([&](graph::GuardOp guard) { define(guard, emitGuard(guard)); })
        .Case([&](memref::LoadOp access) {
          define(access, routineResult(access.getMemRef(), access.getIndices()).load());
        })
        .Case([&](memref::StoreOp access) {
          routineResult(access.getMemRef(), access.getIndices())
              .store(lookup(access.getValue()), lanes);
        })
        .Default([&](Operation *) { copy(op); });
  }

  void define(Value original, Val value) { mapping.map(original, value.get()); }

  Val load(Value tensor, ArrayRef<Index> at) {
    // Only code that never runs, or whose guard has failed, can reach an empty tensor.
    if (graph::typeOf(tensor).getNumElements() == 0)
      return k.integer(0, graph::typeOf(tensor).getElementType());
    return k.at(tensor, at).load(lanes);
  }

  Val emitRead(graph::ReadOp read) {
    Indices at = applyMap(read.getMap(), indices);
    if (!read.getPadding())
      return load(read.getTensor(), at);
    Val padding = lookup(read.getPadding());
    Val inside = k.boolean(true);
    // `canVectorize` has shown the lanes to be inside, though a strip's range may not say so.
    for (auto [index, size] : llvm::zip_equal(at, graph::shapeOf(read.getTensor())))
      if (!variesByLane(index))
        inside = inside & k.inRange(index, size);
    int64_t width = variesByLane(at) ? lanes.width : padding.lanes();
    return k.branch(
        inside, [&] { return Vals{broadcast(load(read.getTensor(), at), width)}; },
        [&] { return Vals{broadcast(padding, width)}; })[0];
  }

  Val emitGuard(graph::GuardOp guard) {
    Val holds = lookup(guard.getHolds());
    k.when(~holds, [&] {
      kernel::FaultOp::create(k.ir(), k.location(), static_cast<uint32_t>(guard.getFault()));
    });
    Val value = lookup(guard.getValue());
    return select(holds, value, value.like(0));
  }

  Indices indicesInto(Value tensor, ValueRange values) {
    Indices at;
    for (auto [value, size] : llvm::zip_equal(values, graph::shapeOf(tensor))) {
      auto coordinate = value.getDefiningOp<graph::IndexOp>();
      at.push_back(coordinate ? indices[coordinate.getDim()] : k.bind(lookup(value), 0, size - 1));
    }
    return at;
  }

  Pointer routineResult(Value memref, ValueRange values) {
    auto argument = cast<BlockArgument>(memref);
    Value result = argument.getOwner()->getParentOp()->getResult(argument.getArgNumber());
    return k.at(result, indicesInto(result, values));
  }

  void copy(Operation *op) {
    Vals operands = llvm::map_to_vector<4>(op->getOperands(), [&](Value v) { return lookup(v); });
    if (llvm::any_of(operands, [](Val operand) { return operand.lanes() != 0; })) {
      for (Val &operand : operands)
        operand = broadcast(operand, lanes.width);
      Type type = VectorType::get(lanes.width, op->getResult(0).getType());
      define(op->getResult(0),
             k.apply(op->getName().getStringRef(), valuesOf(operands), type, op->getAttrs()));
      return;
    }
    Operation *twin = k.ir().cloneWithoutRegions(*op, mapping);
    twin->setOperands(valuesOf(operands));
    twin->setLoc(k.location());
    OpBuilder::InsertionGuard guard(k.ir());
    for (auto [from, to] : llvm::zip_equal(op->getRegions(), twin->getRegions())) {
      if (from.empty())
        continue;
      SmallVector<Location> locations(from.getNumArguments(), k.location());
      Block *block =
          k.ir().createBlock(&to, {}, llvm::to_vector(from.getArgumentTypes()), locations);
      mapping.map(from.getArguments(), block->getArguments());
      for (Operation &inner : from.front())
        emit(&inner);
    }
  }

  KernelBuilder &k;
  ArrayRef<Index> indices;
  Lanes lanes;
  IRMapping mapping;
};

} // namespace

Val emitRegion(KernelBuilder &k, Region &region, ArrayRef<Index> indices, ValueRange arguments,
               Lanes lanes) {
  return RegionEmitter(k, indices, lanes).emit(region, arguments);
}

void emitElements(KernelBuilder &k, graph::ProducerOp op, ArrayRef<Index> indices, Val computed,
                  Lanes lanes, function_ref<void(ArrayRef<Index>, Val, Lanes)> store) {
  Region &region = op.getElementRegion();
  auto emitAt = [&](ArrayRef<Index> at, Val value, Lanes used) {
    SmallVector<Value, 1> arguments;
    if (value)
      arguments.push_back(value.get());
    store(at, emitRegion(k, region, at, arguments, used), used);
  };
  if (lanes.width == 0 || canVectorize(region, indices))
    return emitAt(indices, computed, lanes);

  Pointer spilled;
  if (computed) {
    spilled = k.array("lanes", computed.elementType(), lanes.width);
    spilled.storeVector(computed, Lanes::full(lanes.width));
  }
  k.loop({"lane", 0, lanes.count}, [&](const Index &lane) {
    Indices at =
        llvm::map_to_vector<4>(indices, [&](const Index &index) { return inLane(index, lane); });
    emitAt(at, computed ? (spilled + lane).load() : Val(), {});
  });
}

void storeElements(KernelBuilder &k, graph::ProducerOp op, ArrayRef<Index> indices, Val computed,
                   Lanes lanes) {
  emitElements(k, op, indices, computed, lanes, [&](ArrayRef<Index> at, Val value, Lanes used) {
    k.at(op->getResult(0), at).store(value, used);
  });
}

} // namespace castnn
