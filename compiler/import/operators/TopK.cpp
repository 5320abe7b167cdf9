// Elements are ordered by integer keys. A small part of a row is kept in a sorted list or a heap,
// whose last element is a threshold that rules out whole blocks by their extremes. A large part
// takes an LSD radix sort.
#include "compiler/import/operators/TopK.h"

#include "compiler/import/operators/Heap.h"

namespace castnn::onnx {
namespace {

constexpr int64_t blockLength = 64;
constexpr int64_t digitBits = 8;
constexpr int64_t digitValues = 1 << digitBits;
/// So few results are cheaper to keep in order than in a heap.
constexpr int64_t mostInserted = 32;
/// A radix sort of the row beats a heap from so many results on, and from this share of the row.
constexpr int64_t leastSorted = 100;
constexpr int64_t leastSortedShare = 10;

/// A signed integer of the same width, in the same order. Both zeros have one, as do all NaNs.
Val integerKey(Val element) {
  unsigned width = element.type().getIntOrFloatBitWidth();
  if (!element.isFloat())
    return element.isUnsigned() ? (element ^ llvm::minIntN(width)).asUnsigned(false) : element;
  Val bits = bitcast(element, element.builder().ir().getIntegerType(width));
  Val magnitude = bits & llvm::maxIntN(width);
  Val sign = bits >> (width - 1);
  Val key = (magnitude ^ sign) - sign;
  Val isNumber = element == element;
  return select(isNumber, key, key.like(llvm::maxIntN(width)));
}

/// An *item* is an `i64` that stands for an element: its key, above its position. A key of 64 bits
/// is coarsened to fit, so items that agree in it need their elements compared.
bool holdsKeys(const Tensor &x) { return x.elementType().getIntOrFloatBitWidth() <= 32; }

Val positionOf(Val item) { return item & UINT32_MAX; }

int64_t digitCount(const Tensor &x) { return x.elementType().getIntOrFloatBitWidth() / digitBits; }

/// Leaves the first items of one row, in order, at the start of `items`.
class RowSorter {
public:
  RowSorter(ElementBuilder &b, const Tensor &x, bool largest, const Buffer &items)
      : b(b), x(x), length(x.size(-1)), largest(largest), items(items) {}

  /// Keeps the items in order throughout. An insertion passes all of them, but takes no branch.
  void selectByInsertion(int64_t k, const Tensor &extremes) {
    constexpr int64_t leastUntested = 16;
    auto insert = [&](Val position) {
      Val item = itemAt(position);
      b.loop({"place", 0, k}, {item.like(INT64_MIN)}, [&](const Index &place, const Vals &before) {
        Val own = items.load(b, at(place));
        items.store(b, at(place), max(before[0], min(own, item)));
        return Vals{own};
      });
    };
    b.loop({"place", 0, k},
           [&](const Index &place) { items.store(b, at(place), toInt64(b, 0).like(INT64_MAX)); });
    // Most of the first elements would pass the threshold.
    Val untested = min(length.read(b), std::max(2 * k, leastUntested));
    countUp(b, "item", untested.like(0), untested, length.bound, insert);
    offerRest(untested, extremes, insert, [&] { return items.load(b, at(k - 1)); });
  }

  void selectByHeap(const Size &k, const Tensor &extremes) {
    Heap heap(b, items, at(0), x.rank() - 1, k,
              [&](Val lhs, Val rhs) { return precedes(lhs, rhs); });
    Val count = k.read(b);
    Val zero = count.like(0);
    countUp(b, "item", zero, count, k.bound, [&](Val place) { heap.set(place, itemAt(place)); });
    heap.arrange(count);
    b.when(count > 0, [&] {
      offerRest(
          count, extremes, [&](Val position) { heap.offer(itemAt(position), count); },
          [&] { return heap.get(zero); });
    });
    heap.sort(count);
  }

  /// `items` has room for the row twice, and each pass moves it to the other half.
  void sortByRadix(const Buffer &counts) {
    int64_t passes = digitCount(x);
    auto forEachPlace = [&](function_ref<void(const Index &)> body) {
      b.loop({"item", 0, length.index(b)}, body);
    };
    forEachPlace([&](const Index &place) {
      items.store(b, at(place + passes % 2 * length.bound), itemAt(toInt64(b, place)));
    });
    b.loop({"pass", 0, passes}, [&](const Index &pass) {
      Index from = (pass + passes) % 2 * length.bound;
      Val shift = toInt64(b, pass * digitBits);
      // The last digit holds the sign.
      Val flip = toInt64(b, (pass + 1) / passes * (digitValues / 2));
      auto takeSlot = [&](Val item) {
        Val digit = ((keyOf(item) >> shift) & (digitValues - 1)) ^ flip;
        Indices counter = at(toIndex(b, digit, digitValues));
        Val slot = counts.load(b, counter);
        counts.store(b, counter, slot + 1);
        return slot;
      };
      b.loop({"digit", 0, digitValues},
             [&](const Index &digit) { counts.store(b, at(digit), toInt64(b, 0)); });
      forEachPlace([&](const Index &place) { takeSlot(items.load(b, at(from + place))); });
      b.loop({"digit", 0, digitValues}, {toInt64(b, Index(length.bound) - from)},
             [&](const Index &digit, const Vals &start) {
               Val count = counts.load(b, at(digit));
               counts.store(b, at(digit), start[0]);
               return Vals{start[0] + count};
             });
      forEachPlace([&](const Index &place) {
        Val item = items.load(b, at(from + place));
        items.store(b, at(toIndex(b, takeSlot(item), 2 * length.bound)), item);
      });
    });
  }

private:
  /// Offers each position from `first` on whose element may go before that of `lastKept`.
  /// `extremes` has one for each whole block, or is null.
  void offerRest(Val first, const Tensor &extremes, function_ref<void(Val)> offer,
                 function_ref<Val()> lastKept) {
    Val available = length.read(b);
    auto threshold = [&] { return Vals{elementAt(positionOf(lastKept()))}; };
    // With a NaN on either side, the keys decide.
    auto mayPass = [&](Val element, Val last) {
      return ~(largest ? element <= last : element >= last);
    };
    auto scan = [&](Val begin, Val end, const Vals &start) {
      return countUp(
          b, "item", begin, end, length.bound, start, [&](Val position, const Vals &last) {
            auto take = [&] {
              offer(position);
              return threshold();
            };
            return b.branch(mayPass(elementAt(position), last[0]), take, [&] { return last; });
          });
    };
    auto scanBlock = [&](Val block, const Vals &last) {
      Val whole = extremes.size(-1).read(b);
      Val nearest = max(min(block, whole - 1), 0);
      Val extreme = extremes.read(b, at(toIndex(b, nearest, extremes.size(-1))));
      Val isPartial = block >= whole;
      auto scanElements = [&] {
        Val begin = max(block * blockLength, first);
        return scan(begin, min((block + 1) * blockLength, available), last);
      };
      return b.branch(isPartial | mayPass(extreme, last[0]), scanElements, [&] { return last; });
    };
    b.when(first < available, [&] {
      if (extremes)
        countUp(b, "block", first.like(0), (available + (blockLength - 1)) / blockLength,
                ceilDiv(length.bound, blockLength), threshold(), scanBlock);
      else
        scan(first, available, threshold());
    });
  }

  Indices at(const Index &place) const { return joined(b.indices(), place); }

  Val elementAt(Val position) { return x.read(b, at(toIndex(b, position, length))); }

  /// The element that goes first has the least.
  Val keyAt(Val position) {
    Val key = convert(integerKey(elementAt(position)), position.type());
    return largest ? ~key : key;
  }

  Val itemAt(Val position) {
    Val key = keyAt(position);
    if (!holdsKeys(x))
      key = isFloat(x.dtype) ? key >> 32 : min(max(key, INT32_MIN), INT32_MAX);
    return (key << 32) | position;
  }

  Val keyOf(Val item) { return holdsKeys(x) ? item >> 32 : keyAt(positionOf(item)); }

  Val precedes(Val lhs, Val rhs) {
    Val isLower = lhs < rhs;
    if (holdsKeys(x))
      return isLower;
    auto byKeys = [&] {
      return Vals{
          precedesByKey(lhs, rhs, [&](Val item) { return keyOf(item); }, /*falling=*/false)};
    };
    return b.branch(((lhs ^ rhs) >> 32) == 0, byKeys, [&] { return Vals{isLower}; })[0];
  }

  ElementBuilder &b;
  const Tensor &x;
  Size length;
  bool largest;
  Buffer items;
};

} // namespace

Tensor extremesOfBlocks(TensorBuilder &builder, const Tensor &x, int64_t length, bool largest) {
  Sizes sizes = x.sizes();
  sizes.back() = builder.sizeOf(sizes.back().expr() / length);
  return builder.reduce(x.dtype, sizes, extremeOf(x.dtype, largest), Sizes{length},
                        [&](ElementBuilder &b) {
                          Indices at(ArrayRef(b.indices()).drop_back());
                          at.back() = at.back() * length + b.indices().back();
                          return x.read(b, at);
                        });
}

Tensor topPositions(TensorBuilder &builder, const Tensor &x, const Size &k, bool largest) {
  Sizes rows = x.sizes().slice(0, x.rank() - 1);
  SizeExpr length = x.size(-1).expr();
  if (k.bound == 0 || x.elementCount() == 0)
    return builder.fill(DType::Int64, rows + Sizes{k}, 0);
  // ArgMin would choose a NaN.
  if (k == 1 && (largest || !isFloat(x.dtype)))
    return builder.argExtreme(x, x.rank() - 1, largest, /*last=*/false);

  Tensor extremes;
  if (x.dim(-1) >= 2 * blockLength * std::max<int64_t>(k.expr().min(), 2))
    extremes = extremesOfBlocks(builder, x, blockLength, largest);
  bool maySort = k.bound >= leastSorted && k.bound * leastSortedShare >= length.min() &&
                 2 * x.elementCount() <= maxElements;
  llvm::SmallVector<Sizes> buffers = {rows + Sizes{maySort ? 2 * x.dim(-1) : k.bound}};
  if (maySort)
    buffers.push_back(rows + Sizes{digitValues});
  auto sortRow = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    RowSorter sorter(b, x, largest, out[0]);
    if (holdsKeys(x) && !k.extent && k.bound <= mostInserted)
      return sorter.selectByInsertion(k.bound, extremes);
    Val count = k.read(b);
    Val sorts = b.boolean(maySort) & (count >= leastSorted);
    b.when(
        sorts & (count * leastSortedShare >= x.size(-1).read(b)),
        [&] { sorter.sortByRadix(out[1]); }, [&] { sorter.selectByHeap(k, extremes); });
  };
  Tensor items = builder.routine(DType::Int64, buffers, rows, sortRow)[0];
  return builder.map(DType::Int64, rows + Sizes{k},
                     [&](ElementBuilder &b) { return positionOf(items.read(b, b.indices())); });
}

} // namespace castnn::onnx
