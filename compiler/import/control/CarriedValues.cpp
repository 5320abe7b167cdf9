#include "compiler/import/control/CarriedValues.h"

#include "compiler/import/control/Branches.h"
#include "compiler/import/control/PackedItems.h"

namespace castnn::onnx {

static llvm::SmallVector<Tensor *> allTensorsIn(Results &values) {
  llvm::SmallVector<Tensor *> tensors;
  for (Datum &value : values)
    llvm::append_range(tensors, tensorsIn(value));
  return tensors;
}

Error CarriedValues::packSequences(Results &values) {
  for (auto [number, raggedAxis] : packings) {
    auto *sequence = std::get_if<Sequence>(&values[number]);
    if (!sequence || (sequence->items.empty() && !sequence->packed))
      continue;
    *sequence = {{}, TRY(pack(builder, *sequence, raggedAxis))};
  }
  // What holds for the items of one trip need not hold in the next.
  for (Datum &value : values)
    if (auto *sequence = std::get_if<Sequence>(&value);
        sequence && sequence->packed && sequence->packed->ends)
      sequence->packed->lengths = {0, maxElements};
  return Error::success();
}

Expected<Results> CarriedValues::enter(RolledLoop &loop) {
  current = initial;
  TRY(loop.before([&] { return packSequences(current); }));
  firsts = seen = arguments = {};
  for (auto [number, x] : llvm::enumerate(allTensorsIn(current))) {
    firsts.push_back(*x);
    Sizes sizes = x->sizes();
    Shape capacity(x->shape());
    bool changes = false;
    for (auto &[place, room] : rooms) {
      auto [tensor, axis] = place;
      if (tensor != number)
        continue;
      changes = true;
      room.carried = loop.carry(loop.before(
          [&] { return builder.integerTensor(DType::Int64, {}, x->size(place.second).expr()); }));
      sizes[axis] = builder.sizeOf(builder.bind(room.carried, room.low, room.high));
      capacity[axis] = room.capacity;
    }
    TRY(checkShape(capacity));
    arguments.push_back(
        loop.carry(changes ? loop.before([&] { return builder.withRoom(*x, capacity); }) : *x));
    *x = changes ? builder.prefix(arguments.back(), sizes) : arguments.back();
    seen.push_back(*x);
  }
  return current;
}

Expected<CarriedValues::Fit> CarriedValues::fitStructures(Results &next) {
  Fit fit = Fit::Exact;
  for (auto [number, before, after] : llvm::enumerate(current, next)) {
    if (haveOneStructure(before, after))
      continue;
    changeText = "from " + describe(before) + " to " + describe(after);
    const auto *first = std::get_if<Sequence>(&before);
    const auto *second = std::get_if<Sequence>(&after);
    if (!first || !second || (first->items.empty() && !first->packed) || packings.contains(number))
      return Fit::Reshaped;
    packings[number] =
        second->packed ? (second->packed->ends ? std::optional(second->packed->axis) : std::nullopt)
                       : TRY(raggedAxisOf(second->items));
    rooms.clear();
    fit = Fit::Widened;
  }
  return fit;
}

Error CarriedValues::growRoom(Room &room, int64_t first, int64_t growth, int64_t reached) {
  // A size that grows faster the larger it is has no bound but the user's.
  bool isLinear = !room.growth && trips < maxElements;
  if (!room.high.value)
    room.high = TRY(builder.symbols().boundFor(
        isLinear ? std::min(first + std::max<int64_t>(trips - 1, 0) * growth, maxElements)
                 : maxElements));
  if (room.high.value && room.growth)
    room.capacity = std::max(reached, room.high.most + growth);
  else
    room.capacity = room.high.most + growth;
  room.capacity = std::max(room.capacity, first);
  room.growth = growth;
  return Error::success();
}

Expected<bool> CarriedValues::fitSize(size_t tensor, int64_t axis, const Size &size) {
  SizeExpr first = firsts[tensor].size(axis).expr();
  SizeExpr next = size.expr();
  auto found = rooms.find({tensor, axis});
  if (found == rooms.end()) {
    if (size == seen[tensor].size(axis))
      return true;
    int64_t most = std::max(firsts[tensor].dim(axis), size.bound);
    rooms[{tensor, axis}] = {std::min(first.min(), next.min()), {most}, most};
    return false;
  }
  Room &room = found->second;
  if (next.min() < room.low) {
    room.low = 0;
    return false;
  }
  int64_t growth = (next - seen[tensor].size(axis).expr()).max();
  if (size.bound <= room.high.most ||
      (size.bound <= room.capacity && growth <= room.growth.value_or(-1)))
    return true;
  TRY(growRoom(room, firsts[tensor].dim(axis), growth, size.bound));
  return false;
}

Expected<CarriedValues::Fit> CarriedValues::leave(RolledLoop &loop, Results next) {
  for (Datum &value : next)
    value = decidedSide(builder, value);
  TRY(packSequences(next));
  Fit fit = TRY(fitStructures(next));
  if (fit != Fit::Exact)
    return fit;
  llvm::SmallVector<Tensor *> tensors = allTensorsIn(next);
  for (auto [number, before, after] : llvm::enumerate(seen, tensors)) {
    if (before.dtype != after->dtype)
      return makeError("a carried value changes from {0} to {1}", before.str(), after->str());
    for (int64_t axis = 0; axis < before.rank(); ++axis) {
      if (TRY(fitSize(number, axis, after->size(axis))))
        continue;
      changeText = "from " + before.str() + " to " + after->str();
      fit = Fit::Widened;
    }
  }
  if (fit != Fit::Exact)
    return fit;

  for (auto &[place, room] : rooms)
    loop.setNext(
        room.carried,
        builder.integerTensor(DType::Int64, {}, tensors[place.first]->size(place.second).expr()));
  for (auto [argument, before, after] : llvm::zip_equal(arguments, seen, tensors)) {
    // The next trip's sizes are not known in this one, so only a routine keeps to its own.
    bool hasRoom =
        after->shape() == argument.shape() &&
        (before.sizes() == argument.sizes() || after->value.getDefiningOp<graph::RoutineOp>());
    loop.setNext(argument, hasRoom ? *after : builder.withRoom(*after, argument.shape()));
  }
  return fit;
}

Results CarriedValues::last(RolledLoop &loop) {
  for (auto [number, x] : llvm::enumerate(allTensorsIn(current))) {
    Sizes sizes = x->sizes();
    for (auto &[place, room] : rooms) {
      if (place.first != number)
        continue;
      SizeBound high = room.high.value ? room.high : SizeBound{room.capacity};
      sizes[place.second] = builder.sizeOf(builder.bind(loop.last(room.carried), room.low, high));
    }
    *x = builder.prefix(loop.last(arguments[number]), sizes);
  }
  return current;
}

} // namespace castnn::onnx
