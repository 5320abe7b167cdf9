// Lays codes, scales and zero points out in panels, each in the fewest bits that hold them exactly.
#include "compiler/generate/CompressedMatrices.h"

#include "compiler/emit/Views.h"
#include "compiler/generate/PackOnce.h"

#include "llvm/Support/Endian.h"

#include <numeric>

using namespace mlir;

namespace castnn {

constexpr int64_t containerBits = 32;

Index PackedNumbers::offsetOf(const Index &batch, const Index &row, const Index &column) const {
  auto blockOf = [](const Index &index, int64_t block) { return block ? index / block : 0; };
  Index across = blockOf(column, columnBlock);
  Index panel = layout.panels() == 1 ? 0 : across / layout.width;
  Index down = blockOf(row, rowBlock) / rowsPerElement();
  return ((batch * layout.panels() + panel) * layout.depth + down) * layout.width +
         (layout.panels() == 1 ? across : across % layout.width);
}

Val PackedNumbers::load(const Pointer &first, const Index &batch, const Index &row,
                        const Index &column, Lanes lanes) const {
  Pointer at = first + offsetOf(batch, row, column);
  Val element = columnBlock == 1 && lanes.width > 0 ? at.loadVector(lanes) : at.load();
  Builder &b = element.builder();
  if (!isBitPacked)
    return convert(element, b.f32());
  Index below = (rowBlock ? row / rowBlock : 0) % rowsPerElement() * bits;
  auto count = [&](const Index &shift) { return convert(b.value(shift), element.elementType()); };
  if (isFp16)
    return convert(
        bitcast(convert(element >> count(below), b.ir().getI16Type()), b.ir().getF16Type()),
        b.f32());
  if (!isInteger)
    return bitcast((element >> count(below)) << (containerBits - bits), b.f32());
  return convert((element << count(Index(containerBits - bits) - below)) >> (containerBits - bits),
                 b.f32());
}

template <typename Number, typename Element>
static void fillPanels(const Number *from, const MatrixOffsets &offsets, PackedNumbers &packed) {
  const PanelLayout &layout = packed.layout;
  Element *to = packed.elements.mutableValues<Element>().data();
  int64_t rowsPerElement = packed.rowsPerElement();
  uint32_t mask = llvm::maskTrailingOnes<uint32_t>(packed.bits);
  // A few columns at a time, which keeps a transposing copy within the cache.
  int64_t run = layout.panels() == 1 ? 64 : layout.width;
  for (auto [batch, batchOffset] : llvm::enumerate(offsets.batches))
    for (int64_t first = 0; first < layout.columns; first += run) {
      ArrayRef<int64_t> columns = ArrayRef(offsets.columns).drop_front(first).take_front(run);
      int64_t panel = static_cast<int64_t>(batch) * layout.panels() + first / layout.width;
      for (int64_t row = 0; row < std::ssize(offsets.rows); ++row) {
        const Number *numbers = from + batchOffset + offsets.rows[row];
        Element *line = to + (panel * layout.depth + row / rowsPerElement) * layout.width +
                        first % layout.width;
        int64_t shift = row % rowsPerElement * packed.bits;
        for (int64_t column : columns)
          *line++ |= (numbers[column] & mask) << shift;
      }
    }
}

/// How numbers of `type` are laid out: int8 values, which fit `integerBits`, or floats.
static PackedNumbers formatFor(Type type, int64_t integerBits, const PanelLayout &numbers,
                               bool pairsFp16 = false) {
  PackedNumbers packed;
  packed.isInteger = type.isInteger();
  packed.isFp16 = type.isF16();
  packed.isBitPacked = packed.isInteger || type.isBF16() || (packed.isFp16 && pairsFp16);
  packed.bits = packed.isInteger ? integerBits : type.getIntOrFloatBitWidth();
  packed.layout = numbers;
  packed.layout.depth = ceilDiv(numbers.depth, packed.rowsPerElement());
  return packed;
}

static HostTensor emptyPanels(Type type, const PackedNumbers &format) {
  return HostTensor::zeros(RankedTensorType::get(
      format.layout.size(),
      format.isBitPacked ? IntegerType::get(type.getContext(), containerBits) : type));
}

static HostTensor pack(const HostTensor &numbers, const MatrixOffsets &offsets,
                       PackedNumbers format) {
  Type type = numbers.elementType();
  format.elements = emptyPanels(type, format);
  if (format.isInteger)
    fillPanels<uint8_t, uint32_t>(numbers.values<uint8_t>().data(), offsets, format);
  else if (format.isBitPacked)
    fillPanels<uint16_t, uint32_t>(numbers.values<uint16_t>().data(), offsets, format);
  else if (type.isF16())
    fillPanels<uint16_t, uint16_t>(numbers.values<uint16_t>().data(), offsets, format);
  else
    fillPanels<uint32_t, uint32_t>(numbers.values<uint32_t>().data(), offsets, format);
  return format.elements;
}

/// Whether each column is a run of packed codes that starts at a byte, and whose last element of 32
/// bits is within the codes.
static bool hasPackedColumns(const CompressedData &data, const MatrixOffsets &offsets) {
  if (!data.packedBits || offsets.batches.size() != 1 ||
      !llvm::equal(offsets.rows, llvm::seq<int64_t>(std::ssize(offsets.rows))))
    return false;
  int64_t bitsPerColumn = roundUp(std::ssize(offsets.rows) * data.packedBits, containerBits);
  return llvm::all_of(offsets.columns, [&](int64_t column) {
    int64_t start = (offsets.batches[0] + column) * data.packedBits;
    return start % 8 == 0 && start + bitsPerColumn <= data.codes.size() * 8;
  });
}

static HostTensor packCodes(const CompressedData &data, const MatrixOffsets &offsets,
                            const PackedNumbers &format) {
  if (!hasPackedColumns(data, offsets))
    return pack(data.signedCodes(), offsets, format);
  HostTensor packed = emptyPanels(data.codes.elementType(), format);
  // Flipping a code's top bit moves it down by half its range, and makes it signed.
  uint32_t topBits = UINT32_MAX / ((1U << format.bits) - 1) << (format.bits - 1);
  uint32_t *elements = packed.mutableValues<uint32_t>().data();
  const char *bytes = data.codes.bytes().data();
  auto [batch, depth, columns, width] = format.layout;
  for (int64_t column = 0; column < columns; ++column) {
    const char *from = bytes + (offsets.batches[0] + offsets.columns[column]) * format.bits / 8;
    uint32_t *to = elements + column / width * depth * width + column % width;
    for (int64_t row = 0; row < depth; ++row)
      to[row * width] = llvm::support::endian::read32le(from + row * sizeof(uint32_t)) ^ topBits;
  }
  return packed;
}

/// The longest run along `dim` of `sizes`, a multiple of `unit`, in which `index` keeps its value;
/// 0 if that is the whole dimension, and 1 if there is none. `data` suggests the lengths.
static int64_t runAlong(unsigned dim, const Index &index, ArrayRef<int64_t> sizes, int64_t unit,
                        const CompressedData &data) {
  if (!index.dependsOn(dim))
    return 0;
  int64_t longest = 1;
  Shape shape = data.shape();
  for (auto [block, size] : llvm::zip_equal(data.blocks, shape)) {
    for (int64_t run : {block, std::gcd(block, size)}) {
      Indices at = domainIndices(sizes);
      unsigned within = at.size();
      at[dim] = Index::variable(dim, 0, ceilDiv(sizes[dim], run) - 1) * run +
                Index::variable(within, 0, run - 1);
      if (run % unit == 0 && !index.substitute(at).dependsOn(within))
        longest = std::max(longest, run);
    }
  }
  return longest;
}

/// Whether `index` is a sum of terms that each follow one of the three coordinates.
static bool isSeparable(const Index &index) {
  return llvm::all_of(index.terms(), [](const Index::Term &term) {
    auto divides = [&](unsigned dim) { return term.atom->dividend.dependsOn(dim); };
    return llvm::count_if(llvm::seq(3U), divides) <= 1;
  });
}

/// The elements of `table` at `position`, which runs over matrices of `counts`.
static HostTensor gathered(const HostTensor &table, const Index &position, const Shape &counts) {
  HostTensor numbers = HostTensor::zeros(table.type().clone(counts));
  const float *from = table.values<float>().data();
  float *to = numbers.mutableValues<float>().data();
  MatrixOffsets offsets(position, counts);
  bool isSum = isSeparable(position);
  for (int64_t batch = 0; batch < counts[0]; ++batch)
    for (int64_t row = 0; row < counts[1]; ++row)
      for (int64_t column = 0; column < counts[2]; ++column)
        *to++ = from[isSum ? offsets.batches[batch] + offsets.rows[row] + offsets.columns[column]
                           : position.evaluate({batch, row, column})];
  return numbers;
}

/// Packs one number for each block of the matrices. `position` says where in `table` it is.
static PackedNumbers packTable(const HostTensor &table, const Index &position,
                               const PanelLayout &layout, int64_t lanes,
                               const CompressedData &data) {
  Shape sizes = layout.sizes();
  int64_t rowBlock = runAlong(1, position, sizes, 1, data);
  int64_t columnBlock = runAlong(2, position, sizes, lanes, data);
  Shape counts = {layout.batch, rowBlock ? ceilDiv(layout.depth, rowBlock) : 1,
                  columnBlock ? ceilDiv(layout.columns, columnBlock) : 1};
  Indices block = domainIndices(counts);
  HostTensor numbers = gathered(
      table, position.substitute({block[0], block[1] * rowBlock, block[2] * columnBlock}), counts);

  // A single row is small as it is, and is used with every row of codes.
  if (counts[1] > 1)
    numbers = inFewestBits(numbers);
  int64_t bits = 0;
  if (numbers.elementType().isInteger()) {
    auto [min, max] = std::ranges::minmax(numbers.values<int8_t>());
    bits = bitsForRange(min, max);
  }
  // Kernels also load the numbers of the columns that fill up the last panel.
  int64_t width = columnBlock == 0   ? 1
                  : columnBlock == 1 ? layout.width
                                     : ceilDiv(layout.paddedColumns(), columnBlock);
  PackedNumbers packed =
      formatFor(numbers.elementType(), bits, {counts[0], counts[1], counts[2], width});
  packed.elements = pack(numbers, MatrixOffsets(linearize(block, counts), counts), packed);
  packed.rowBlock = rowBlock;
  packed.columnBlock = columnBlock;
  return packed;
}

CompressedMatrices::CompressedMatrices(Value tensor, const PanelLayout &layout, MatrixSource source,
                                       Lanes lanes, bool pairsFp16)
    : panelLayout(layout), loadedLanes(lanes) {
  CompressedData data = CompressedData::of(compressedAttrOf(tensor));
  Shape sizes = layout.sizes();
  Indices place = domainIndices(sizes);
  Indices at = throughViews(tensor, source(place[0], place[1], place[2])).indices;
  codes = formatFor(data.codes.elementType(), data.bitsPerCode(), layout, pairsFp16);
  StringRef kind = codes.isBitPacked ? "packed codes " : "codes ";
  codes.elements = packOnce(tensor, kind + panelRecipe(tensor, layout, source), [&] {
    return packCodes(data, MatrixOffsets(linearize(at, data.shape()), sizes), codes);
  });
  if (data.scales)
    scales = packTable(data.scales, data.blockAt(at), layout, lanes.count, data);
  if (HostTensor table = data.signedZeroPoints())
    zeroPoints = packTable(table, data.blockAt(at), layout, lanes.count, data);
}

CompressedMatrices::Bound CompressedMatrices::in(KernelBuilder &k) const {
  auto argument = [&](const PackedNumbers &numbers, StringRef name) {
    return numbers.elements ? k.weights(numbers.elements, name) : Pointer();
  };
  Bound bound;
  bound.owner = this;
  bound.codes = argument(codes, "codes");
  bound.scales = argument(scales, "scales");
  bound.zeroPoints = argument(zeroPoints, "zero_points");
  return bound;
}

Val CompressedMatrices::Bound::load(const Index &batch, const Index &row,
                                    const Index &column) const {
  Lanes lanes = owner->loadedLanes;
  Val weights = owner->codes.load(codes, batch, row, column, lanes);
  if (zeroPoints)
    weights = weights - owner->zeroPoints.load(zeroPoints, batch, row, column, lanes);
  return scales ? weights * owner->scales.load(scales, batch, row, column, lanes) : weights;
}

} // namespace castnn
