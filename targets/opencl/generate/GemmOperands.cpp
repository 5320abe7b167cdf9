#include "targets/opencl/generate/GemmOperands.h"

#include "targets/opencl/generate/PackedInt8.h"
#include "targets/opencl/generate/Packs.h"

using namespace mlir;

namespace castnn::opencl {

GemmOperands::GemmOperands(KernelBuilder &k, const Gemm &gemm, std::optional<MmaInput> packs,
                           bool computesLeft)
    : k(k), packs(packs), termType(gemm.accumulatorType), loadsVectors(gemm.shape.loadsVectors),
      hasUnsignedPacks(gemm.hasUnsignedPacks), terms(gemm.live.depth),
      live(packs ? ceilDiv(terms, termsPerPack(*packs)) : terms) {
  if (packs && gemm.leftPacks && !computesLeft)
    locateLeft = gemm.leftPacks(k);
  else if (!computesLeft)
    loadLeft = gemm.left(k);
  if (packs && gemm.rightPacks)
    locateRight = gemm.rightPacks(k);
  else if (!gemm.runs)
    loadRight = gemm.right(k);
}

Val GemmOperands::zero(int64_t width) {
  return k.integer(0, width > 1 ? VectorType::get(width, termType) : termType);
}

Val GemmOperands::zeroPastDepth(Val values, const Index &first) {
  Vals lanes = {extractLane(values, 0)};
  for (int64_t lane = 1; lane < vectorLanes; ++lane)
    lanes.push_back(
        select(k.less(first + lane, k.size(terms)), extractLane(values, lane), zero(1)));
  return vectorOf(lanes);
}

Val GemmOperands::leftTerms(const Index &batch, const Index &row, const Index &first) {
  const Lanes lanes = loadsVectors ? wholeVector : Lanes();
  auto load = [&] {
    const Val values = loadLeft(batch, row, first, lanes);
    return isSame(terms % lanes.count, 0) ? values : zeroPastDepth(values, first);
  };
  return loadIf(k.less(first, k.size(terms)), load, zero(lanes.count));
}

Val GemmOperands::rightTerms(const Index &batch, const Index &term, const Index &column) {
  return loadIf(
      k.less(term, k.size(terms)), [&] { return loadRight(batch, term, column); },
      zero(vectorLanes));
}

PackAddress GemmOperands::within(PackAddress address, const Index &pack) {
  return {address.pointer, address.inside & k.less(pack, k.size(live))};
}

static Val loadFrom(const PackAddress &address, bool isAhead = false) {
  return loadIf(
      address.inside, [&] { return loadPacks(address.pointer, isAhead); },
      zeroPacks(address.pointer.builder()));
}

Val GemmOperands::fromCopy(Val leftPacks) const {
  return locateLeft && hasUnsignedPacks ? signedPacks(leftPacks) : leftPacks;
}

Val GemmOperands::left(const Index &batch, const Index &row, const Index &first) {
  if (!packs)
    return leftTerms(batch, row, first);
  if (locateLeft)
    return fromCopy(loadFrom(within(locateLeft(batch, row, first), first)));
  const int64_t perPack = termsPerPack(*packs);
  Vals loaded;
  for (int64_t term = 0; term < vectorLanes * perPack; term += loadsVectors ? vectorLanes : 1)
    loaded.push_back(leftTerms(batch, row, first * perPack + term));
  if (packs == MmaInput::Int8)
    return loadsVectors ? loaded[0] : vectorOf(loaded);
  return loadsVectors ? packsAlong(*packs, loaded) : packsOf(*packs, loaded);
}

Val GemmOperands::right(const Index &batch, const Index &term, const Index &column, bool isAhead) {
  if (locateRight)
    return loadFrom(within(locateRight(batch, term, column), term), isAhead);
  if (!packs)
    return rightTerms(batch, term, column);
  Vals rows;
  for (int64_t within = 0; within < termsPerPack(*packs); ++within)
    rows.push_back(rightTerms(batch, term * termsPerPack(*packs) + within, column));
  return packsAcross(*packs, rows);
}

void GemmOperands::copyLeft(const Pointer &to, const Index &batch, const Index &row,
                            const Index &first) {
  if (!locateLeft)
    return to.storeVector(left(batch, row, first), wholeVector);
  const PackAddress from = within(locateLeft(batch, row, first), first);
  copyAsync(to, from.pointer, from.inside);
}

} // namespace castnn::opencl
