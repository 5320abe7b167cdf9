// Bounds the integers that a model computes, by interpreting their IR on intervals. That is how the
// sum of a mask, or of clipped durations, gets a bound as a size.
#include "compiler/emit/AffineIndex.h"
#include "compiler/import/tensors/RealRange.h"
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

struct Element {
  Value tensor;
  Shape at;
};

/// Goes through views and concatenations, to the tensor that computes the element.
void skipCopies(Element &element) {
  while (true) {
    if (auto view = element.tensor.getDefiningOp<ViewOp>()) {
      element = {view.getSource(), mapped(view.getMap(), element.at)};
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

/// Whether the least and the greatest terms give the least and the greatest result.
bool keepsOrder(Combiner combiner, const Range &term) {
  return combiner == Combiner::Sum || combiner == Combiner::Max || combiner == Combiner::Min ||
         !term.smin().isNegative();
}

/// The sum of `terms` numbers of one range; nothing if it may overflow.
std::optional<Range> sumOf(const Range &each, int64_t terms) {
  unsigned bits = each.smax().getBitWidth();
  if (!llvm::isIntN(bits, terms))
    return std::nullopt;
  bool overflows = false;
  APInt count(bits, terms, /*isSigned=*/true);
  bool underflows = false;
  APInt greatest = each.smax().smul_ov(count, overflows);
  APInt least = each.smin().smul_ov(count, underflows);
  if (overflows || underflows)
    return std::nullopt;
  return Range::fromSigned(least, greatest);
}

class RangeFinder {
public:
  explicit RangeFinder(BuildState &state) : state(state) {}

  Range element(Value tensor, const Place &at);

private:
  /// Shape arithmetic is short and small; past these it is data, of which nothing is known.
  static constexpr int64_t maxSteps = 4000;
  static constexpr int64_t maxDepth = 100;
  /// A longer reduction is bounded by what holds for all its terms.
  static constexpr int64_t maxTerms = 32;

  /// Of a constant whose least and greatest elements are looked for.
  static constexpr int64_t maxScanned = 4096;

  /// What is known within one region.
  struct Frame {
    Range integer(Value value) const {
      return integers.lookup_or(value, anyValueOf(value.getType()));
    }

    Place at;
    llvm::DenseMap<Value, Range> integers;
    llvm::DenseMap<Value, RealRange> reals;
  };

  Range compute(Value tensor, const Place &at);
  std::optional<Range> termByTerm(ReduceOp op, const Shape &at);
  std::optional<Range> fromAnyTerm(ReduceOp op);
  std::optional<Range> upToAllTerms(ReduceOp op);
  Range region(Region &region, const Place &at, std::optional<Range> argument = {});
  void findIntegers(Region &region, Frame &frame);
  Range scalar(Operation *op, Frame &frame);
  std::optional<HostTensor> smallConstant(Value tensor);
  /// Floats are followed only where an integer needs them, and for all elements at once.
  RealRange reals(Value tensor);
  RealRange computeReals(Value tensor);
  RealRange realRegion(Region &region, RealRange argument = {});
  RealRange real(Value value, Frame &frame);

  BuildState &state;
  std::map<std::pair<void *, Place>, Range> cache;
  llvm::DenseMap<Value, RealRange> realCache;
  int64_t depth = 0;
};

Range RangeFinder::element(Value tensor, const Place &at) {
  Type type = typeOf(tensor).getElementType();
  if (!at && typeOf(tensor).getNumElements() == 1)
    return element(tensor, Shape(shapeOf(tensor).size(), 0));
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
    Element source{tensor, *at};
    skipCopies(source);
    if (source.tensor != tensor)
      return element(source.tensor, source.at);
  } else if (auto view = tensor.getDefiningOp<ViewOp>()) {
    return element(view.getSource(), at);
  } else if (auto concat = tensor.getDefiningOp<ConcatOp>()) {
    Range all = element(concat.getInputs().front(), at);
    for (Value piece : concat.getInputs())
      all = all.rangeUnion(element(piece, at));
    return all;
  } else if (std::optional<HostTensor> host = smallConstant(tensor)) {
    auto [least, greatest] = std::ranges::minmax(host->integers());
    return exactly(least, type).rangeUnion(exactly(greatest, type));
  }
  if (at && state.evaluator.isConstant(tensor)) {
    std::optional<HostTensor> host = llvm::expectedToOptional(state.evaluate(tensor));
    Index position = linearize(Indices(at->begin(), at->end()), shapeOf(tensor));
    return host ? exactly(host->integerAt(position.constant()), type) : anyValueOf(type);
  }
  if (auto map = tensor.getDefiningOp<MapOp>())
    return region(map.getBody(), at);
  if (auto reduce = tensor.getDefiningOp<ReduceOp>()) {
    if (!reduce.getComputedType().isInteger())
      return region(reduce.getEpilogue(), at);
    if (sizesOf(reduce))
      return region(reduce.getEpilogue(), at, upToAllTerms(reduce));
    bool isShort = at && product(reduce.getExtents()) <= maxTerms;
    return region(reduce.getEpilogue(), at,
                  isShort ? termByTerm(reduce, *at) : fromAnyTerm(reduce));
  }
  return anyValueOf(type);
}

/// This is what bounds the count of a mask's elements.
std::optional<Range> RangeFinder::fromAnyTerm(ReduceOp op) {
  int64_t terms = product(op.getExtents());
  Range each = region(op.getBody(), std::nullopt);
  if (terms == 0 || !keepsOrder(op.getCombiner(), each) || op.getCombiner() == Combiner::Product)
    return std::nullopt;
  return op.getCombiner() == Combiner::Sum ? sumOf(each, terms) : each;
}

/// The same where the number of terms varies.
std::optional<Range> RangeFinder::upToAllTerms(ReduceOp op) {
  std::optional<Range> all = fromAnyTerm(op);
  if (all && op.getCombiner() == Combiner::Sum)
    return all->rangeUnion(exactly(0, op.getComputedType()));
  if (!all || limitsOf(op).count().min() > 0)
    return all;
  Range any = anyValueOf(op.getComputedType());
  return op.getCombiner() == Combiner::Max
             ? std::optional(Range::fromSigned(any.smin(), all->smax()))
             : std::nullopt;
}

std::optional<Range> RangeFinder::termByTerm(ReduceOp op, const Shape &at) {
  std::optional<Range> total;
  for (int64_t term = 0; term < product(op.getExtents()); ++term) {
    Shape position(at);
    for (const Index &index : delinearize(term, op.getExtents()))
      position.push_back(index.constant());
    Range next = region(op.getBody(), position);
    if (!keepsOrder(op.getCombiner(), next))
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
      if (overflows)
        return std::nullopt;
      APInt greatest = join(total->smax(), next.smax());
      if (overflows)
        return std::nullopt;
      next = Range::fromSigned(least, greatest);
    }
    total = next;
  }
  return total;
}

std::optional<HostTensor> RangeFinder::smallConstant(Value tensor) {
  int64_t count = typeOf(tensor).getNumElements();
  if (count == 0 || count > maxScanned || !tensor.getDefiningOp<ConstantOp>())
    return std::nullopt;
  return llvm::expectedToOptional(state.evaluate(tensor));
}

RealRange RangeFinder::reals(Value tensor) {
  tensor = rootOf(tensor);
  if (auto known = realCache.find(tensor); known != realCache.end())
    return known->second;
  if (depth == maxDepth || realCache.size() >= maxSteps)
    return {};
  ++depth;
  RealRange range = computeReals(tensor);
  --depth;
  return realCache[tensor] = range;
}

RealRange RangeFinder::computeReals(Value tensor) {
  if (std::optional<HostTensor> host = smallConstant(tensor))
    return RealRange::around(host->floats());
  if (auto concat = tensor.getDefiningOp<ConcatOp>()) {
    RealRange all = reals(concat.getInputs().front());
    for (Value piece : concat.getInputs())
      all = all | reals(piece);
    return all;
  }
  if (auto map = tensor.getDefiningOp<MapOp>())
    return realRegion(map.getBody());
  auto reduce = tensor.getDefiningOp<ReduceOp>();
  if (!reduce || !isa<FloatType>(reduce.getComputedType()))
    return {};
  return realRegion(reduce.getEpilogue(),
                    realRegion(reduce.getBody())
                        .combined(reduce.getCombiner(), limitsOf(reduce).count().range()));
}

RealRange RangeFinder::realRegion(Region &region, RealRange argument) {
  Frame frame;
  if (!region.args_empty())
    frame.reals[region.getArgument(0)] = argument;
  findIntegers(region, frame);
  return real(yieldedBy(region)[0], frame);
}

RealRange RangeFinder::real(Value value, Frame &frame) {
  if (auto known = frame.reals.find(value); known != frame.reals.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  RealRange range;
  if (!op || (!value.getType().isF32() && !value.getType().isF64()))
    return range;
  if (auto read = dyn_cast<ReadOp>(op)) {
    range = reals(read.getTensor());
    if (read.getPadding())
      range = range | real(read.getPadding(), frame);
  } else if (auto gather = dyn_cast<GatherOp>(op)) {
    range = reals(gather.getTensor());
  } else if (isa<arith::SIToFPOp, arith::UIToFPOp>(op)) {
    range = RealRange::ofIntegers(op, frame.integer(op->getOperand(0)));
  } else {
    range = RealRange::ofResult(op, [&](Value operand) { return real(operand, frame); });
  }
  return frame.reals[value] = range;
}

void RangeFinder::findIntegers(Region &region, Frame &frame) {
  for (Operation &op : region.front())
    if (op.getNumResults() == 1 && op.getResult(0).getType().isIntOrIndex())
      frame.integers.try_emplace(op.getResult(0), scalar(&op, frame));
}

Range RangeFinder::region(Region &region, const Place &at, std::optional<Range> argument) {
  Frame frame;
  frame.at = at;
  if (argument)
    frame.integers.try_emplace(region.getArgument(0), *argument);
  findIntegers(region, frame);
  return frame.integer(yieldedBy(region)[0]);
}

Range RangeFinder::scalar(Operation *op, Frame &frame) {
  const Place &at = frame.at;
  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return frame.integer(operand); });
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
    for (const Range &index : llvm::drop_begin(operands))
      position.push_back(index.getConstantValue() ? index.smin().getSExtValue() : -1);
    return element(gather.getTensor(), llvm::is_contained(position, -1) ? Place() : position);
  }
  if (isa<arith::FPToSIOp, arith::CmpFOp>(op))
    return RealRange::integerResult(op, [&](Value operand) { return real(operand, frame); })
        .value_or(result);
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

Interval TensorBuilder::commonRange(const Tensor &x) {
  Range range = RangeFinder(state).element(cast(x, DType::Int64).value, std::nullopt);
  return {range.smin().getSExtValue(), range.smax().getSExtValue()};
}

Expected<std::optional<double>> TensorBuilder::constantReal(const Tensor &x, int64_t position) {
  Element source{x.value, {position}};
  skipCopies(source);
  if (!state.evaluator.isConstant(source.tensor))
    return std::nullopt;
  Index offset = linearize(Indices(source.at.begin(), source.at.end()), shapeOf(source.tensor));
  return TRY(state.evaluate(source.tensor)).floats()[offset.constant()];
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
