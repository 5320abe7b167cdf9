#include "targets/opencl/generate/Packs.h"

#include "dialects/opencl/PackOps.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace castnn::opencl {

static VectorType packsType(Builder &b, int64_t count = vectorLanes) {
  return VectorType::get(count, b.ir().getI32Type());
}

Type termTypeOf(MmaInput input, MLIRContext *context) {
  mlir::Builder types(context);
  return input == MmaInput::F16    ? types.getF16Type()
         : input == MmaInput::Bf16 ? types.getBF16Type()
                                   : types.getF32Type();
}

static void appendLanes(Vals &lanes, Val vector) {
  for (int64_t lane = 0; lane < vector.lanes(); ++lane)
    lanes.push_back(extractLane(vector, lane));
}

/// The bits of `vector`.
static Val asPacks(Val vector) {
  Builder &b = vector.builder();
  const int64_t bytes = vector.lanes() * graph::elementBytes(vector.elementType());
  return b.create<vector::BitCastOp>(packsType(b, bytes / packBytes), vector.get());
}

Val packsOf(MmaInput input, ArrayRef<Val> terms) {
  Builder &b = terms[0].builder();
  const Type type = termTypeOf(input, b.ir().getContext());
  Vals packs;
  for (; !terms.empty(); terms = terms.drop_front(termsPerPack(input))) {
    const Val first = convert(terms[0], type);
    packs.push_back(is16Bit(input)
                        ? extractLane(asPacks(vectorOf({first, convert(terms[1], type)})), 0)
                        : bitcast(first, b.ir().getI32Type()));
  }
  return vectorOf(packs);
}

Val packsAlong(MmaInput input, ArrayRef<Val> vectors) {
  Vals packs;
  for (const Val vector : vectors)
    appendLanes(packs, asPacks(convert(vector, termTypeOf(input, vector.type().getContext()))));
  return vectorOf(packs);
}

Val packsAcross(MmaInput input, ArrayRef<Val> vectors) {
  if (vectors.size() == 1)
    return packsAlong(input, vectors);
  Vals terms;
  for (int64_t lane = 0; lane < vectorLanes; ++lane)
    for (const Val vector : vectors)
      terms.push_back(extractLane(vector, lane));
  return packsOf(input, terms);
}

Val zeroPacks(Builder &b) { return b.integer(0, packsType(b)); }

static Value indexOf(const Pointer &pointer) {
  return pointer.builder().value(pointer.displacement()).get();
}

Val loadPacks(const Pointer &first, bool isAhead) {
  Builder &b = first.builder();
  return b.create<LoadPacksOp>(packsType(b), first.origin().get(), indexOf(first), isAhead);
}

void storePacked(const Pointer &first, ArrayRef<Val> vectors) {
  Builder &b = first.builder();
  Vals packs;
  for (const Val vector : vectors)
    appendLanes(packs, asPacks(vector));
  const Value value = vectorOf(packs).get();
  StorePacksOp::create(b.ir(), b.location(), value, first.origin().get(), indexOf(first));
}

Val halfFma(Val left, Val right, Val sums) {
  return sums.builder().create<HalfFmaOp>(sums.type(), left.get(), right.get(), sums.get());
}

Val halfSum(Val packs) {
  Builder &b = packs.builder();
  return b.create<HalfSumOp>(VectorType::get(vectorLanes, b.f32()), packs.get());
}

Val rounded(MmaInput input, Val packs) {
  return input == MmaInput::Tf32 ? packs.builder().create<RoundToTf32Op>(packs.type(), packs.get())
                                 : packs;
}

// What passes values between lanes has a name, so that it is printed as a statement of its own.
Val mma(MmaInput input, Val left, Val firstRight, Val secondRight, Val accumulators) {
  Builder &b = left.builder();
  return b
      .create<MmaOp>(accumulators.type(), left.get(), firstRight.get(), secondRight.get(),
                     accumulators.get(), nameOf(input))
      .named("sums");
}

Val loadMatrices(const Pointer &row) {
  Builder &b = row.builder();
  return b.create<LoadMatricesOp>(packsType(b), row.origin().get(), indexOf(row)).named("left");
}

void startProducts(MmaInput input, Val left, const Pointer &rights, const Pointer &sums,
                   int64_t columns) {
  Builder &b = left.builder();
  StartProductsOp::create(b.ir(), b.location(), left.get(), rights.origin().get(), indexOf(rights),
                          sums.address().get(), columns, nameOf(input));
}

void awaitProducts(const Pointer &sums, int64_t columns) {
  Builder &b = sums.builder();
  AwaitProductsOp::create(b.ir(), b.location(), sums.address().get(), columns);
}

void publishStores(Builder &b) { PublishStoresOp::create(b.ir(), b.location()); }

Val joinLanes(Val value, int64_t lanes, function_ref<Val(Val, Val)> join) {
  Builder &b = value.builder();
  for (int64_t mask = 1; mask < lanes; mask *= 2)
    value = join(value, b.create<ShuffleXorOp>(value.type(), value.get(), mask).named("other"));
  return value;
}

void copyAsync(const Pointer &to, const Pointer &from, Val inside) {
  Builder &b = to.builder();
  const Value toIndex = indexOf(to);
  CopyAsyncOp::create(b.ir(), b.location(), to.origin().get(), toIndex, from.origin().get(),
                      indexOf(from), inside.get());
}

void commitCopies(Builder &b) { CommitCopiesOp::create(b.ir(), b.location()); }

void awaitCopies(Builder &b, int64_t pending) {
  AwaitCopiesOp::create(b.ir(), b.location(), pending);
}

static bool isAddedToOne(Operation *op) {
  return llvm::all_of(op->getUsers(), [](Operation *user) {
    return isa<arith::AddFOp>(user) && matchPattern(user->getOperand(1), m_OneFloat());
  });
}

void allowApproximations(KernelBuilder &k) {
  using namespace arith;
  const auto approximate = FastMathFlagsAttr::get(k.ir().getContext(), FastMathFlags::afn);
  k.function().walk([&](ArithFastMathInterface op) {
    const bool hasInstruction = isa<math::ExpOp, DivFOp, MaximumFOp, MinimumFOp>(*op) ||
                                (isa<math::ErfOp>(*op) && isAddedToOne(op));
    if (hasInstruction && k.wrap(op->getResult(0)).elementType().isF32())
      op->setAttr(op.getFastMathAttrName(), approximate);
  });
}

} // namespace castnn::opencl
