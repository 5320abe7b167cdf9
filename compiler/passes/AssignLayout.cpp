// Makes each map, reduction and concatenation run in the order in which its main input is stored,
// with a view after it. Views then meet and cancel, and no tensor is transposed in memory.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/ScatteredNorms.h"

#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

/// Chooses the access whose order matters most: the one that touches the most memory, and among
/// equals one to a tensor that an op has just written.
class MainAccess {
public:
  explicit MainAccess(ArrayRef<int64_t> domain) : best(digitsOf(0, domain)) {}

  void consider(Value tensor, const Index &offset, ArrayRef<int64_t> domain) {
    Digits digits = digitsOf(offset, domain);
    int64_t touched = 1;
    for (const Digit &digit : digits.digits)
      touched *= digit.stride == 0 ? 1 : digit.size;
    Value root = rootOf(tensor);
    std::tuple score(!isConstantTensor(root), std::min(touched, elementCount(root)),
                     isa<OpResult>(root));
    if (touched > 1 && score > bestScore) {
      best = digits;
      bestScore = score;
    }
  }

  const Digits &digits() const { return best; }

private:
  Digits best;
  std::tuple<bool, int64_t, bool> bestScore;
};

/// The coordinates that each scalar of a region depends on.
class Dependences {
public:
  explicit Dependences(Region &region)
      : coordinates(domainIndices(domainOf(region))), all(coordinates.size()) {
    region.walk([&](Operation *op) {
      llvm::SmallBitVector dims(coordinates.size());
      op->walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          dims |= of(operand);
      });
      if (auto index = dyn_cast<IndexOp>(op))
        dims.set(index.getDim());
      if (auto read = dyn_cast<ReadOp>(op))
        for (const Index &index : applyMap(read.getMap(), coordinates))
          for (unsigned dim = 0; dim < coordinates.size(); ++dim)
            dims[dim] = dims[dim] || index.dependsOn(dim);
      all |= dims;
      for (Value result : op->getResults())
        known[result] = dims;
    });
  }

  bool isUsed(unsigned dim) const { return all[dim]; }

  /// A stand-in for a computed index: the innermost coordinate that it follows.
  Index approximate(Value index) const {
    int dim = of(index).find_last();
    return dim < 0 ? 0 : coordinates[dim];
  }

private:
  llvm::SmallBitVector of(Value value) const { return known.lookup(value); }

  Indices coordinates;
  llvm::SmallBitVector all;
  llvm::DenseMap<Value, llvm::SmallBitVector> known;
};

} // namespace

static Digits mainDigits(Region &region, const Dependences &dependences) {
  SmallVector<int64_t> domain = domainOf(region);
  MainAccess main(domain);
  region.walk([&](Operation *op) {
    if (auto read = dyn_cast<ReadOp>(op))
      main.consider(read.getTensor(), rootOffset(read.getTensor(), indicesOf(read)), domain);
    if (auto gather = dyn_cast<GatherOp>(op); gather && !isConstantTensor(gather.getTensor())) {
      Indices at;
      for (Value index : gather.getIndices())
        at.push_back(dependences.approximate(index));
      main.consider(gather.getTensor(), rootOffset(gather.getTensor(), at), domain);
    }
  });
  return main.digits();
}

/// Kernels put the last dimension across the lanes of a vector, so it should not have size 1.
static bool endsInUnitDim(ArrayRef<int64_t> shape) {
  return product(shape) > 1 && shape.back() == 1;
}

static void layOutMap(MapOp map) {
  Dependences dependences(map.getBody());
  Digits main = mainDigits(map.getBody(), dependences);
  SmallVector<Digit, 6> &digits = main.digits;
  // Along a coordinate that it never uses, a map is a broadcast.
  size_t count = digits.size();
  llvm::erase_if(digits, [&](const Digit &digit) { return !dependences.isUsed(digit.dim); });
  if (sortByStride(digits) || digits.size() < count || endsInUnitDim(shapeOf(map)) ||
      splitsIntoLongRuns(main))
    changeResultDomain(map, changeDomain(shapeOf(map), digits));
}

/// The sizes of extents that `change` reorders. Nothing if it splits or drops one that varies.
static std::optional<SizeExprs> reorderedSizes(const Box &extents, const DomainChange &change) {
  SizeExprs sizes(change.shape.begin(), change.shape.end());
  Indices coordinates = domainIndices(change.shape);
  for (auto [axis, index] : llvm::zip_equal(extents.axes(), change.oldIndices)) {
    if (axis.isFull())
      continue;
    const Index *same = llvm::find(coordinates, index);
    if (same == coordinates.end() || axis.bound == 1)
      return std::nullopt;
    sizes[same - coordinates.begin()] = axis.size;
  }
  return sizes;
}

static void layOutReduction(ReduceOp reduce) {
  size_t rank = shapeOf(reduce).size();
  SmallVector<Digit> kept;
  SmallVector<Digit> reduced;
  for (Digit digit : mainDigits(reduce.getBody(), Dependences(reduce.getBody())).digits) {
    if (digit.dim < rank) {
      kept.push_back(digit);
    } else {
      digit.dim -= rank;
      reduced.push_back(digit);
    }
  }
  bool keptMoved = sortByStride(kept);
  bool reducedMoved = sortByStride(reduced);
  if (!keptMoved && !reducedMoved && !endsInUnitDim(shapeOf(reduce)) &&
      !endsInUnitDim(reduce.getExtents()))
    return;
  DomainChange extents = changeDomain(reduce.getExtents(), reduced);
  std::optional<SizeExprs> sizes = reorderedSizes(limitsOf(reduce), extents);
  changeResultDomain(reduce, changeDomain(shapeOf(reduce), kept), sizes ? &extents : nullptr);
  if (sizes)
    reduce.setSizesAttr(varyingSizes(reduce.getContext(), *sizes));
}

static void layOutConcat(ConcatOp concat) {
  // Each dimension counts as one digit, at the stride of its lowest that moves. A piece that is a
  // single slice does not say where the axis belongs, which then stays in front of the next
  // dimension.
  ArrayRef<int64_t> shape = shapeOf(concat);
  auto axis = static_cast<int64_t>(concat.getAxis());
  auto weight = [&](Value piece) {
    return std::tuple(!isConstantTensor(piece), isa<OpResult>(rootOf(piece)),
                      shapeOf(piece)[axis] > 1, elementCount(piece));
  };
  Value main = *llvm::max_element(concat.getInputs(),
                                  [&](Value a, Value b) { return weight(a) < weight(b); });
  SmallVector<Digit> dims;
  for (auto [dim, size] : llvm::enumerate(shape))
    dims.push_back({static_cast<unsigned>(dim), 1, size});
  for (const Digit &digit : digitsOf(rootOffset(main), shapeOf(main)).digits)
    dims[digit.dim].stride = digit.stride == 0 ? dims[digit.dim].stride : digit.stride;
  if (isConstantTensor(main))
    return;
  if (shapeOf(main)[axis] == 1)
    for (const Digit &later : llvm::reverse(ArrayRef(dims).drop_front(axis + 1)))
      dims[axis].stride = later.stride == 0 ? dims[axis].stride : later.stride;
  bool moved = sortByStride(dims);
  if (!moved && !endsInUnitDim(shape))
    return;
  while (dims.back().size == 1)
    std::rotate(dims.begin(), dims.end() - 1, dims.end());

  Shape order;
  Shape inverse(shape.size());
  for (const Digit &digit : dims) {
    inverse[digit.dim] = std::ssize(order);
    order.push_back(digit.dim);
  }
  OpBuilder ir(concat);
  GraphBuilder graph(ir, concat.getLoc());
  SmallVector<Value> pieces;
  for (Value piece : concat.getInputs())
    pieces.push_back(graph.transpose(piece, order));
  replaceOp(concat, graph.transpose(graph.concat(pieces, inverse[axis]), inverse));
}

/// Whether the rows of a softmax or a norm run across the stored order, as those of a
/// normalisation of each channel do. Reductions in the stored order then beat two transpositions.
static bool hasScatteredRows(Value input) {
  if (isConstantTensor(input) || elementCount(input) == 0 || shapeOf(input).back() == 1)
    return false;
  return rootOffset(input).strideOf(shapeOf(input).size() - 1) != 1;
}

static void layOut(Operation *op) {
  if (!bypassViews(op) || op->getNumResults() != 1 || op->use_empty() ||
      !isa<ProducerOp, ConcatOp>(op) || elementCount(op->getResult(0)) == 0)
    return;
  if (auto map = dyn_cast<MapOp>(op))
    layOutMap(map);
  else if (auto concat = dyn_cast<ConcatOp>(op))
    layOutConcat(concat);
  else if (auto reduce = dyn_cast<ReduceOp>(op); reduce && product(reduce.getExtents()) > 0)
    layOutReduction(reduce);
  else if (isa<SoftmaxOp, NormOp>(op) && hasScatteredRows(op->getOperand(0)))
    llvm::for_each(isa<NormOp>(op) ? expandInStoredOrder(cast<NormOp>(op))
                                   : expandInPlace(cast<ProducerOp>(op)),
                   layOut);
}

void assignLayout(func::FuncOp model) { forEachOp(model.getBody(), layOut); }

} // namespace castnn
