// The small pieces that OpenCL kernels are made of.
#include "targets/opencl/generate/WorkItems.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/ScalarRegion.h"
#include "targets/opencl/generate/VectorForms.h"

using namespace mlir;

namespace castnn::opencl {

void launchItems(KernelBuilder &k, const SizeExpr &count, function_ref<void(const Index &)> body) {
  // The printer refuses a launch that is too large for the table of sizes.
  const int64_t most = std::max<int64_t>(count.max(), 1);
  const Index limit = k.size(count.varies() ? min(count, INT32_MAX) : count);
  // The runtime rounds the range up to a whole number of groups.
  const Index item = k.id(kernel::IdKind::Global, 0, INT32_MAX);
  k.when(k.less(item, limit), [&] { body(most == 1 ? 0 : k.bind(k.value(item), 0, most - 1)); });
  k.launch(most, {}, count);
}

void launchOver(KernelBuilder &k, const Box &box, function_ref<void(Indices)> body) {
  launchItems(k, countOf(box), [&](const Index &item) { body(coordinatesIn(k, box, item)); });
}

void launchGroups(KernelBuilder &k, const SizeExpr &groups, int64_t groupSize,
                  function_ref<void(const Index &, const Index &)> body) {
  const Index group = k.id(kernel::IdKind::Group, 0, groups.max());
  body(group, k.id(kernel::IdKind::Local, 0, groupSize));
  k.launch(groups.max() * groupSize, groupSize, groups * groupSize);
}

void addChoice(PlanBuilder &plan, size_t count, function_ref<void(size_t)> addAlternative) {
  if (count == 1)
    return addAlternative(0);
  OpBuilder &steps = plan.steps();
  auto choice = kernel::ChoiceOp::create(steps, steps.getUnknownLoc(), count);
  const OpBuilder::InsertionGuard guard(steps);
  for (auto [number, region] : llvm::enumerate(choice.getAlternatives())) {
    steps.createBlock(&region);
    addAlternative(number);
  }
}

void barrier(KernelBuilder &k) { kernel::BarrierOp::create(k.ir(), k.location()); }

Index named(KernelBuilder &k, const Index &index, const Twine &name) {
  if (index.asConstant())
    return index;
  return k.bind(k.value(index).named(name), index.min(), index.max());
}

Vals repeat(KernelBuilder &k, StringRef name, int64_t count, bool unroll, Vals carried,
            Builder::CarryingBody body) {
  if (!unroll)
    return k.loop({name, 0, count}, carried, body);
  for (int64_t i = 0; i < count; ++i)
    carried = body(i, carried);
  return carried;
}

Val loadIf(Val condition, function_ref<Val()> load, Val otherwise) {
  return condition.builder().branch(
      condition, [&] { return Vals{load()}; }, [&] { return Vals{otherwise}; })[0];
}

Indices acrossLanes(Indices at) {
  at.back() = at.back() * vectorLanes + wholeVector.index();
  return at;
}

Val vectorOf(ArrayRef<Val> lanes) {
  auto type = VectorType::get(static_cast<int64_t>(lanes.size()), lanes[0].type());
  return lanes[0].builder().create<vector::FromElementsOp>(type, valuesOf(lanes));
}

Val loadAs(const Pointer &pointer, Type type, Lanes lanes) {
  return broadcast(convert(pointer.load(lanes), type), lanes.width);
}

Val loadInput(Operation *op, const Pointer &pointer, Type type, Lanes lanes) {
  if (const IntegerAttr zeroPoint = graph::zeroPointOf(op))
    return broadcast(centered(pointer.load(lanes), zeroPoint, type), lanes.width);
  return loadAs(pointer, type, lanes);
}

Type accumulatorTypeFor(Type type) {
  return isa<FloatType>(type) && !type.isF64() ? Float32Type::get(type.getContext()) : type;
}

void storeAccumulators(KernelBuilder &k, graph::ProducerOp op, ArrayRef<Index> indices,
                       Val accumulators, Lanes lanes) {
  const Type computed = op.getComputedType();
  if (lanes.width == 0 ||
      (accumulators.elementType() == computed && hasVectorForms(op.getElementRegion(), indices)))
    return storeElements(k, op, indices, convert(accumulators, computed), lanes);
  // Unrolled, since an array of lanes would live in memory on some GPUs.
  for (int64_t lane = 0; lane < lanes.count; ++lane) {
    const auto at = llvm::map_to_vector(indices, [&](const Index &i) { return inLane(i, lane); });
    storeElements(k, op, at, convert(extractLane(accumulators, lane), computed));
  }
}

} // namespace castnn::opencl
