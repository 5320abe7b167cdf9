#include "targets/cpu/generate/amx/AmxPacking.h"

#include "compiler/constants/CompressedData.h"
#include "compiler/generate/PackOnce.h"
#include "compiler/memory/Placement.h"
#include "compiler/rewrite/Graph.h"
#include "targets/cpu/generate/Loops.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace castnn::cpu {

constexpr int64_t groupBytes = 4;

AmxPanels::AmxPanels(PlanBuilder &plan, Operation *op, const AmxGemm &gemm, MatrixSource source,
                     const Box &live)
    : tensor(op->getOperand(1)), gemm(gemm),
      layout{product(live.shape()), gemm.runs * gemm.tapsPerRun * gemm.channels, gemm.boundColumns,
             registerRows} {
  mlir::Builder types(op);
  IntegerAttr zero = graph::zeroPointOf(op);
  element = zero ? Type(types.getI8Type()) : types.getBF16Type();
  zeroPoint = zero ? zero.getAPSInt().getExtValue() : 0;
  if (isConstantTensor(tensor)) {
    std::string recipe = llvm::formatv("tiles of {0} in {1} {2}", gemm.channels,
                                       gemm.paddedChannels, panelRecipe(tensor, layout, source));
    packed = packOnce(tensor, recipe, [&] {
      return zero ? packConstant<int8_t>(source) : packConstant<int16_t>(source);
    });
    packedStarts = zeroPoint == 0 ? HostTensor() : sumColumns();
    return;
  }
  startsByKernel = plan.opWorkspace().reserve("starts", types.getI32Type(), allColumns());
  packedByKernel = plan.opWorkspace().reserve("packed", element, allColumns() * gemm.paddedDepth());
  KernelBuilder k(plan, op, "pack");
  launchPacking(k, source, live);
}

int64_t AmxPanels::packedRow(int64_t row) const {
  return row / gemm.channels * gemm.paddedChannels + row % gemm.channels;
}

template <typename Element>
HostTensor AmxPanels::packConstant(MatrixSource source) const {
  constexpr int64_t group = groupBytes / int64_t{sizeof(Element)};
  Indices variables = domainIndices(layout.sizes());
  ElementAddress address = addressOf(tensor, source(variables[0], variables[1], variables[2]));
  MatrixOffsets offsets(address.offset, layout.sizes());
  graph::CompressedAttr compressed = compressedAttrOf(tensor);
  HostTensor stored =
      compressed ? CompressedData::of(compressed).codes : constantData(address.constant);
  std::vector<int64_t> places;
  for (int64_t row = 0; row < layout.depth; ++row)
    places.push_back(packedRow(row) / group * group * layout.width + packedRow(row) % group);

  HostTensor result =
      HostTensor::zeros(RankedTensorType::get({allColumns() * gemm.paddedDepth()}, element));
  const Element *from = stored.values<Element>().data();
  Element *panel = result.mutableValues<Element>().data();
  for (int64_t batch : offsets.batches) {
    for (int64_t first = 0; first < layout.columns; first += layout.width) {
      ArrayRef<int64_t> columns =
          ArrayRef(offsets.columns).drop_front(first).take_front(layout.width);
      for (auto [place, row] : llvm::zip_equal(places, offsets.rows))
        for (size_t column = 0; column < columns.size(); ++column)
          panel[place + column * group] = from[batch + row + columns[column]];
      panel += layout.width * gemm.paddedDepth();
    }
  }
  return result;
}

HostTensor AmxPanels::sumColumns() const {
  HostTensor sums = HostTensor::zeros(
      RankedTensorType::get({allColumns()}, IntegerType::get(tensor.getContext(), 32)));
  const int8_t *weight = packed.values<int8_t>().data();
  for (int64_t first = 0; first < allColumns(); first += layout.width) {
    uint32_t *panel = &sums.mutableValues<uint32_t>()[first];
    for (int64_t place = 0; place < layout.width * gemm.paddedDepth(); ++place)
      panel[place / groupBytes % registerRows] -= static_cast<uint32_t>(*weight++ * zeroPoint);
  }
  return sums;
}

/// The low `bits` of each of `parts`, from the lowest bits of each lane up.
static Val packLanes(ArrayRef<Val> parts, int64_t bits) {
  Val result;
  for (auto [number, part] : llvm::enumerate(parts)) {
    Val low = number + 1 < parts.size() ? part & ((1 << bits) - 1) : part;
    result = result ? result | low << static_cast<int64_t>(number) * bits : low;
  }
  return result;
}

Val pairedBf16(Val first, Val second) {
  Builder &b = first.builder();
  auto roundedBits = [&](Val floats) {
    return bitcast(convert(convert(floats, b.ir().getBF16Type()), b.f32()), b.ir().getI32Type());
  };
  Val low = roundedBits(first) >> 16 & 0xffff;
  return low | roundedBits(second);
}

void AmxPanels::launchPacking(KernelBuilder &k, MatrixSource source, const Box &live) const {
  Type i32 = k.ir().getI32Type();
  OpBuffer asGroups = packedByKernel;
  asGroups.element = i32;
  Pointer allGroups = k.opBuffer(asGroups);
  Pointer allStarts = starts(k, 0);
  int64_t group = groupBytes / gemm.elementBytes;
  auto rowType = VectorType::get(layout.width, element.isBF16() ? k.f32() : i32);

  auto packPanel = [&](const Index &matrix, const Index &panel, int64_t columns) {
    Lanes lanes = Lanes::upTo(layout.width, columns);
    auto loadRow = [&](const Index &place) {
      Index channel = place % gemm.paddedChannels;
      auto load = [&] {
        Index row = place / gemm.paddedChannels * gemm.channels + channel;
        Val stored = k.at(tensor, source(matrix, k.bind(k.value(row), 0, layout.depth - 1),
                                         panel * layout.width + lanes.index()))
                         .load(lanes);
        return Vals{convert(broadcast(stored, layout.width), rowType.getElementType())};
      };
      return k.branch(k.less(channel, gemm.channels), load,
                      [&] { return Vals{k.integer(0, rowType)}; })[0];
    };
    Index number = matrix * layout.panels() + panel;
    auto packGroup = [&](const Index &first, Vals sum) {
      Vals rows;
      for (int64_t member = 0; member < group; ++member)
        rows.push_back(loadRow(first + member));
      Val groups = element.isBF16() ? pairedBf16(rows[0], rows[1]) : packLanes(rows, 8);
      (allGroups + (number * gemm.paddedDepth() + first) * layout.width / group)
          .storeVector(groups, Lanes::full(layout.width));
      for (Val row : allStarts ? rows : Vals())
        sum[0] = sum[0] + row;
      return sum;
    };
    Val sum = k.loop({"k", 0, gemm.paddedDepth(), group}, {k.integer(0, rowType)}, packGroup)[0];
    if (allStarts)
      (allStarts + number * layout.width).storeVector(sum * -zeroPoint, Lanes::full(layout.width));
  };
  // Strips are multiplied whole, so they are packed whole.
  SizeExpr livePanels = min(ceilDiv(gemm.columns, amxTileSize) * 2, layout.panels());
  auto packItem = [&](const Index &item) {
    auto [number, panel] = k.split(item, livePanels);
    Index matrix = linearize(k.delinearize(number, live), live.shape());
    int64_t whole = layout.columns / layout.width;
    k.when(
        k.less(panel, whole), [&] { packPanel(matrix, panel, layout.width); },
        [&] { packPanel(matrix, whole, layout.columns % layout.width); });
  };
  forEachItem(k, "panel", live.count() * livePanels, real(4 * layout.depth), packItem);
  k.launch();
}

Pointer AmxPanels::panels(KernelBuilder &k, const Index &matrix) const {
  Pointer all = packed ? k.weights(packed) : k.opBuffer(packedByKernel);
  return all + matrix * (layout.paddedColumns() * gemm.paddedDepth());
}

Pointer AmxPanels::starts(KernelBuilder &k, const Index &matrix) const {
  if (zeroPoint == 0)
    return {};
  Pointer all = packed ? k.weights(packedStarts, "starts") : k.opBuffer(startsByKernel);
  return all + matrix * layout.paddedColumns();
}

} // namespace castnn::cpu
