// The input is seen as batch x positions x channels, as a GroupNorm's is in NHWC, and a row is all
// the positions of some neighbouring channels. Each channel's moments come from the shifted-data
// algorithm, and those of a group from the law of total variance.
#include "compiler/rewrite/ScatteredNorms.h"

#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

#include <cfloat>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

struct ChannelView {
  /// Batch, positions and channels.
  Shape shape;
  int64_t groupSize = 1;
  /// The norm's coordinates in terms of these three, and the reverse.
  Indices inNorm;
  Indices fromNorm;
};

std::optional<ChannelView> channelViewOf(Value input) {
  ArrayRef<int64_t> shape = shapeOf(input);
  auto [digits, isLinear] = digitsOf(rootOffset(input), shape);
  if (!isLinear)
    return std::nullopt;
  sortByStride(digits);
  auto isInRow = [&](const Digit &digit) { return digit.dim + 1 == shape.size(); };
  bool hasGroups = llvm::count_if(digits, isInRow) > 1 && isInRow(digits.back());

  enum : uint8_t { Batch, Positions, Channels };
  std::array<SmallVector<Digit>, 3> parts;
  for (const Digit &digit : llvm::reverse(digits)) {
    bool isPosition = isInRow(digit) && !(hasGroups && parts[Channels].empty());
    SmallVector<Digit> &part = parts[isPosition                 ? Positions
                                     : parts[Positions].empty() ? Channels
                                                                : Batch];
    part.insert(part.begin(), digit);
  }

  ChannelView view{.groupSize = hasGroups ? digits.back().size : 1,
                   .inNorm = Indices(shape.size())};
  Indices coordinates = domainIndices(shape);
  for (auto [dim, part] : llvm::enumerate(parts)) {
    Shape sizes = llvm::map_to_vector<6>(part, [](const Digit &digit) { return digit.size; });
    Indices values = delinearize(Index::variable(dim, 0, product(sizes) - 1), sizes);
    Indices fromNorm;
    for (auto [digit, value] : llvm::zip_equal(part, values)) {
      view.inNorm[digit.dim] += value * digit.weight;
      fromNorm.push_back(coordinates[digit.dim] / digit.weight % digit.size);
    }
    view.shape.push_back(product(sizes));
    view.fromNorm.push_back(linearize(fromNorm, sizes));
  }
  return view;
}

class NormExpander {
public:
  NormExpander(OpBuilder &ir, NormOp op, const ChannelView &view)
      : graph(ir, op.getLoc()), op(op), view(view), positions(view.shape[1]),
        perChannel{view.shape[0], view.shape[2]},
        perGroup{view.shape[0], view.shape[2] / view.groupSize} {}

  Value expand() {
    if (op.getCentered())
      shifts = estimateMeans();
    moments = sumMoments();
    Value means = shifts ? meansOfGroups() : Value();
    Value scales = scalesOfGroups(means);
    Value result = graph.map(view.shape, [&](ElementBuilder &b) {
      Indices channel = {b.index(0), b.index(2)};
      Val element = input(b, channel, b.index(1));
      Val deviation = means ? element - b.read(means, channel) : element;
      Val normal = deviation * b.read(scales, channel);
      return copyScalars(b, op.getEpilogue().front(), substitute(view.inNorm, b.indices()),
                         normal.get());
    });
    return graph.view(result, shapeOf(op), view.fromNorm);
  }

private:
  /// A `channel` has two indices, of which the first is in the batch.
  using OfChannel = function_ref<Val(ElementBuilder &, const Indices &channel)>;

  Val input(ElementBuilder &b, ArrayRef<Index> channel, const Index &position) {
    auto [root, at] =
        throughViews(op.getInput(), substitute(view.inNorm, {channel[0], position, channel[1]}));
    return b.read(root, at);
  }

  /// The mean of every n-th position is within `sqrt(n)` standard deviations of the true one, so
  /// little cancels in a variance about it. For equal values it is exact.
  Value estimateMeans() {
    constexpr int64_t leastSamples = 8;
    constexpr int64_t longestStep = 31;
    int64_t step = std::clamp<int64_t>(positions / leastSamples, 1, longestStep);
    int64_t samples = ceilDiv(positions, step);
    return graph.reduce(
        perChannel, Combiner::Sum, samples,
        [&](ElementBuilder &b) {
          Val element = input(b, b.indices(), b.index(2) * step);
          return element - input(b, b.indices(), 0);
        },
        [&](ElementBuilder &b, Val sum) {
          Val rest = sum / samples;
          return input(b, b.indices(), 0) + rest;
        });
  }

  /// Each channel's mean square about its shift and, if the norm is centred, its mean about that.
  Value sumMoments() {
    return graph.reduce(
        {shifts ? 2 : 1, perChannel[0], perChannel[1]}, Combiner::Sum, positions,
        [&](ElementBuilder &b) {
          Indices channel = {b.index(1), b.index(2)};
          Val element = input(b, channel, b.index(3));
          if (!shifts)
            return element * element;
          Val deviation = element - b.read(shifts, channel);
          Val square = deviation * deviation;
          return select(b.less(b.index(0), 1), square, deviation);
        },
        [&](ElementBuilder &, Val sum) { return sum / positions; });
  }

  Val moment(ElementBuilder &b, int64_t order, const Indices &channel) {
    return b.read(moments, {2 - order, channel[0], channel[1]});
  }

  Val meanAbout(ElementBuilder &b, const Indices &channel, Val center) {
    Val distance = b.read(shifts, channel) - center;
    return distance + moment(b, 1, channel);
  }

  /// For each channel, `finish` of the mean of `term` over its group.
  Value averageInGroups(OfChannel term, Epilogue finish) {
    if (view.groupSize == 1)
      return graph.map(perChannel,
                       [&](ElementBuilder &b) { return finish(b, term(b, b.indices())); });
    Value sums = graph.reduce(perGroup, Combiner::Sum, view.groupSize, [&](ElementBuilder &b) {
      return term(b, {b.index(0), b.index(1) * view.groupSize + b.index(2)});
    });
    return graph.map(perChannel, [&](ElementBuilder &b) {
      return finish(b, b.read(sums, {b.index(0), b.index(1) / view.groupSize}) / view.groupSize);
    });
  }

  Value meansOfGroups() {
    auto firstShift = [&](ElementBuilder &b, const Indices &channel) {
      return b.read(shifts, {channel[0], channel[1] / view.groupSize * view.groupSize});
    };
    return averageInGroups(
        [&](ElementBuilder &b, const Indices &channel) {
          return view.groupSize == 1 ? moment(b, 1, channel)
                                     : meanAbout(b, channel, firstShift(b, channel));
        },
        [&](ElementBuilder &b, Val rest) { return firstShift(b, b.indices()) + rest; });
  }

  Value scalesOfGroups(Value means) {
    auto variance = [&](ElementBuilder &b, const Indices &channel) {
      Val squares = moment(b, 2, channel);
      if (!means)
        return squares;
      Val mean = moment(b, 1, channel);
      // Squares that overflow leave the variance infinite, and not NaN.
      Val own = max(squares - min(mean * mean, mean.type().isF64() ? DBL_MAX : FLT_MAX), 0);
      if (view.groupSize == 1)
        return own;
      Val distance = meanAbout(b, channel, b.read(means, channel));
      return own + distance * distance;
    };
    return averageInGroups(variance, [&](ElementBuilder &, Val total) {
      return 1.0 / sqrt(total + op.getEpsilon().convertToDouble());
    });
  }

  GraphBuilder graph;
  NormOp op;
  const ChannelView &view;
  int64_t positions;
  Shape perChannel;
  Shape perGroup;
  Value shifts;
  Value moments;
};

} // namespace

SmallVector<Operation *> expandInStoredOrder(NormOp op) {
  std::optional<ChannelView> view = channelViewOf(op.getInput());
  Type type = typeOf(op.getInput()).getElementType();
  if (!view || !(type.isF32() || type.isF64()))
    return expandInPlace(op);
  Operation *before = op->getPrevNode();
  OpBuilder ir(op);
  Value result = NormExpander(ir, op, *view).expand();
  SmallVector<Operation *> primitives;
  for (Operation *made = op->getPrevNode(); made != before; made = made->getPrevNode())
    if (isa<ProducerOp>(made))
      primitives.insert(primitives.begin(), made);
  replaceOp(op, result);
  return primitives;
}

} // namespace castnn
