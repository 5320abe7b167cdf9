// Bounds the integers that a model computes from run-time sizes, by interpreting their IR on
// intervals. That is how a Reshape or a TopK after a NonZero gets a static bound.
#include "compiler/emit/AffineIndex.h"
#include "compiler/import/tensors/TensorBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

#include <map>

using namespace mlir;
using namespace castnn::graph;

namespace castnn::onnx {
namespace {

using Range = ConstantIntRanges;

Range anyValueOf(Type type) {
  return Range::maxRange(std::max(Range::getStorageBitwidth(type), 1U));
}

Range exactly(int64_t value, Type type) {
  return Range::constant(
      APInt(Range::getStorageBitwidth(type), value, /*isSigned=*/true, /*implicitTrunc=*/true));
}

Shape mapped(AffineMap map, ArrayRef<int64_t> at) {
  return Shape(llvm::map_range(applyMap(map, Indices(at.begin(), at.end())),
                               [](const Index &index) { return index.constant(); }));
}

/// An element of a tensor, plus a constant.
struct Shifted {
  Value tensor;
  Shape at;
  int64_t offset = 0;
};

/// Goes through views and concatenations, to the tensor that computes the element.
void skipCopies(Shifted &element) {
  while (true) {
    if (auto view = element.tensor.getDefiningOp<ViewOp>()) {
      element = {view.getSource(), mapped(view.getMap(), element.at), element.offset};
      continue;
    }
    auto concat = element.tensor.getDefiningOp<ConcatOp>();
    if (!concat)
      return;
    int64_t &position = element.at[concat.getAxis()];
    for (Value input : concat.getInputs()) {
      element.tensor = input;
      if (position < shapeOf(input)[concat.getAxis()])
        break;
      position -= shapeOf(input)[concat.getAxis()];
    }
  }
}

/// The indices of one element; none for whichever element of the tensor or the domain.
using Place = std::optional<Shape>;

/// The sum of `terms` numbers of one range, none of them negative; nothing if it may overflow.
std::optional<Range> sumOf(const Range &each, int64_t terms) {
  unsigned bits = each.smax().getBitWidth();
  if (!llvm::isIntN(bits, terms))
    return std::nullopt;
  bool overflows = false;
  APInt count(bits, terms, /*isSigned=*/true);
  APInt greatest = each.smax().smul_ov(count, overflows);
  if (overflows)
    return std::nullopt;
  return Range::fromSigned(each.smin() * count, greatest);
}

class RangeFinder {
public:
  explicit RangeFinder(BuildState &state) : state(state) {}

  Range element(Value tensor, const Place &at);
  /// Also goes through maps that add a constant.
  Shifted origin(Value scalar);

private:
  /// Shape arithmetic is short and small; past these it is data, of which nothing is known.
  static constexpr int64_t maxSteps = 4000;
  static constexpr int64_t maxDepth = 100;
  /// A longer reduction is bounded by what holds for all its terms.
  static constexpr int64_t maxTerms = 32;

  using Known = llvm::DenseMap<Value, Range>;

  Range compute(Value tensor, const Place &at);
  std::optional<Range> termByTerm(ReduceOp op, const Shape &at);
  std::optional<Range> fromAnyTerm(ReduceOp op);
  std::optional<Range> upToAllTerms(ReduceOp op);
  Range region(Region &region, const Place &at, std::optional<Range> argument = {});
  Range scalar(Operation *op, ArrayRef<Range> operands, const Place &at);

  BuildState &state;
  std::map<std::pair<void *, Place>, Range> cache;
  int64_t depth = 0;
};

Range RangeFinder::element(Value tensor, const Place &at) {
  Type type = typeOf(tensor).getElementType();
  bool inside = !at || llvm::all_of(llvm::zip_equal(*at, shapeOf(tensor)), [](auto pair) {
    return std::get<0>(pair) >= 0 && std::get<0>(pair) < std::get<1>(pair);
  });
  std::pair key(tensor.getAsOpaquePointer(), at);
  if (auto known = cache.find(key); known != cache.end())
    return known->second;
  if (!inside || !type.isInteger() || depth == maxDepth || std::ssize(cache) >= maxSteps)
    return anyValueOf(type);
  ++depth;
  Range range = compute(tensor, at);
  --depth;
  cache.emplace(key, range);
  return range;
}

Range RangeFinder::compute(Value tensor, const Place &at) {
  Type type = typeOf(tensor).getElementType();
  if (at) {
    Shifted source{tensor, *at};
    skipCopies(source);
    if (source.tensor != tensor)
      return element(source.tensor, source.at);
  } else if (auto view = tensor.getDefiningOp<ViewOp>()) {
    return element(view.getSource(), at);
  }
  if (at && state.evaluator.isConstant(tensor)) {
    std::optional<HostTensor> host = llvm::expectedToOptional(state.evaluate(tensor));
    Index position = linearize(Indices(at->begin(), at->end()), shapeOf(tensor));
    return host ? exactly(host->integerAt(position.constant()), type) : anyValueOf(type);
  }
  if (auto map = tensor.getDefiningOp<MapOp>())
    return region(map.getBody(), at);
  if (auto reduce = tensor.getDefiningOp<ReduceOp>()) {
    if (sizesOf(reduce))
      return region(reduce.getEpilogue(), at, upToAllTerms(reduce));
    bool isShort = at && product(reduce.getExtents()) <= maxTerms;
    return region(reduce.getEpilogue(), at,
                  isShort ? termByTerm(reduce, *at) : fromAnyTerm(reduce));
  }
  return anyValueOf(type);
}

Shifted RangeFinder::origin(Value scalar) {
  Shifted result{scalar};
  for (int64_t step = 0; step < maxDepth; ++step) {
    skipCopies(result);
    auto map = result.tensor.getDefiningOp<MapOp>();
    auto sum = map ? yieldedBy(map.getBody())[0].getDefiningOp<arith::AddIOp>() : nullptr;
    auto lhs = sum ? sum.getLhs().getDefiningOp<ReadOp>() : nullptr;
    auto rhs = sum ? sum.getRhs().getDefiningOp<ReadOp>() : nullptr;
    if (!lhs || !rhs)
      break;
    if (state.evaluator.isConstant(lhs.getTensor()))
      std::swap(lhs, rhs);
    std::optional<APInt> addend =
        element(rhs.getTensor(), mapped(rhs.getMap(), result.at)).getConstantValue();
    if (!addend || !addend->isSignedIntN(32))
      break;
    result = {lhs.getTensor(), mapped(lhs.getMap(), result.at),
              result.offset + addend->getSExtValue()};
  }
  return result;
}

/// This is what bounds the count of a mask's elements.
std::optional<Range> RangeFinder::fromAnyTerm(ReduceOp op) {
  int64_t terms = product(op.getExtents());
  Range each = region(op.getBody(), std::nullopt);
  if (terms == 0 || each.smin().isNegative() || op.getCombiner() == Combiner::Product)
    return std::nullopt;
  return op.getCombiner() == Combiner::Sum ? sumOf(each, terms) : each;
}

/// The same where the number of terms varies.
std::optional<Range> RangeFinder::upToAllTerms(ReduceOp op) {
  std::optional<Range> all = fromAnyTerm(op);
  if (all && op.getCombiner() == Combiner::Sum)
    return all->rangeUnion(exactly(0, op.getComputedType()));
  return limitsOf(op).count().min() > 0 ? all : std::nullopt;
}

std::optional<Range> RangeFinder::termByTerm(ReduceOp op, const Shape &at) {
  std::optional<Range> total;
  for (int64_t term = 0; term < product(op.getExtents()); ++term) {
    Shape position(at);
    for (const Index &index : delinearize(term, op.getExtents()))
      position.push_back(index.constant());
    Range next = region(op.getBody(), position);
    if (next.smin().isNegative())
      return std::nullopt;
    bool overflows = false;
    auto join = [&](const APInt &lhs, const APInt &rhs) {
      switch (op.getCombiner()) {
      case Combiner::Sum: return lhs.sadd_ov(rhs, overflows);
      case Combiner::Product: return lhs.smul_ov(rhs, overflows);
      case Combiner::Max:
      case Combiner::UnsignedMax: return llvm::APIntOps::smax(lhs, rhs);
      default: return llvm::APIntOps::smin(lhs, rhs);
      }
    };
    if (total) {
      APInt least = join(total->smin(), next.smin());
      next = Range::fromSigned(least, join(total->smax(), next.smax()));
    }
    if (overflows)
      return std::nullopt;
    total = next;
  }
  return total;
}

Range RangeFinder::region(Region &region, const Place &at, std::optional<Range> argument) {
  Known known;
  if (argument)
    known.try_emplace(region.getArgument(0), *argument);
  auto rangeOf = [&](Value value) { return known.lookup_or(value, anyValueOf(value.getType())); };
  for (Operation &op : region.front())
    if (op.getNumResults() == 1 && op.getResult(0).getType().isIntOrIndex())
      known.try_emplace(op.getResult(0),
                        scalar(&op, llvm::map_to_vector(op.getOperands(), rangeOf), at));
  return rangeOf(yieldedBy(region)[0]);
}

Range RangeFinder::scalar(Operation *op, ArrayRef<Range> operands, const Place &at) {
  Range result = anyValueOf(op->getResult(0).getType());
  if (auto index = dyn_cast<IndexOp>(op))
    return at ? exactly((*at)[index.getDim()], index.getType()) : result;
  if (auto size = dyn_cast<SizeOp>(op))
    return exactly(size.getSize().min(), size.getType())
        .rangeUnion(exactly(size.getSize().max(), size.getType()));
  if (auto read = dyn_cast<ReadOp>(op)) {
    if (at)
      return element(read.getTensor(), mapped(read.getMap(), *at));
    return read.getPadding() ? result : element(read.getTensor(), std::nullopt);
  }
  if (isa<GuardOp>(op))
    return operands[1];
  if (auto gather = dyn_cast<GatherOp>(op)) {
    Shape position;
    for (const Range &index : operands.drop_front())
      position.push_back(index.getConstantValue() ? index.smin().getSExtValue() : -1);
    return element(gather.getTensor(), position);
  }
  auto isInteger = [](Type type) { return type.isIntOrIndex(); };
  if (auto rule = dyn_cast<InferIntRangeInterface>(op);
      rule && llvm::all_of(op->getOperandTypes(), isInteger))
    rule.inferResultRangesFromOptional(
        SmallVector<IntegerValueRange>(operands.begin(), operands.end()),
        [&](Value, const IntegerValueRange &range) {
          if (!range.isUninitialized())
            result = range.getValue();
        });
  return result;
}

} // namespace

std::optional<int64_t> TensorBuilder::difference(const Tensor &lhs, const Tensor &rhs) {
  RangeFinder finder(state);
  Shifted left = finder.origin(lhs.value);
  Shifted right = finder.origin(rhs.value);
  if (left.tensor != right.tensor || left.at != right.at)
    return std::nullopt;
  return left.offset - right.offset;
}

Expected<SmallVector<Interval>> TensorBuilder::ranges(const Tensor &x) {
  SmallVector<Interval> intervals;
  if (isConstant(x)) {
    int64_t mask = isUnsigned(x.dtype) ? llvm::maskTrailingOnes<uint64_t>(bitsOf(x.dtype)) : -1;
    for (int64_t value : TRY(evaluate(x)).integers())
      intervals.push_back({value & mask, value & mask});
    return intervals;
  }
  constexpr int64_t maxCount = 1024;
  if (x.isBounded() || x.elementCount() > maxCount)
    return makeError("its values are not known at compile time");
  Tensor flat = reshape(cast(x, DType::Int64), {x.elementCount()});
  RangeFinder finder(state);
  for (int64_t position = 0; position < x.elementCount(); ++position) {
    Range range =
        isFloat(x.dtype) ? Range::maxRange(64) : finder.element(flat.value, Shape{position});
    intervals.push_back({range.smin().getSExtValue(), range.smax().getSExtValue()});
  }
  for (auto [interval, value] : llvm::zip(intervals, symbolicValues(x)))
    if (value && interval.min != interval.max)
      interval = {value->min(), value->max()};
  return intervals;
}

} // namespace castnn::onnx
