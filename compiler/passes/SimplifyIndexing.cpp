// Turns gathers and scatters whose indices are in fact affine into reads, views and concatenations.
// Exporters write an unfolding, or an assignment to a slice, with tables of constant indices.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/KnownIndices.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// The variable that `index` is a linear function of, if there is just one.
static const Index::Atom *soleVariable(const Index &index) {
  if (index.terms().size() != 1 || index.terms()[0].atom->kind != Index::Atom::Kind::Variable)
    return nullptr;
  return index.terms()[0].atom.get();
}

static void simplifyGather(GatherOp gather, const KnownIndices &known, size_t rank) {
  Shape shape(shapeOf(gather.getTensor()));
  OpBuilder ir(gather);
  auto isAffine = [&](const Index &index) { return index.dependsOnlyOnFirst(rank); };
  if (std::optional<Indices> at = known.indicesOf(gather);
      at && llvm::all_of(*at, isAffine) && isInside(*at, shape)) {
    gather.replaceAllUsesWith(ReadOp::create(ir, gather.getLoc(), gather.getType(),
                                             gather.getTensor(), toMap(ir.getContext(), rank, *at),
                                             Value())
                                  .getResult());
    return;
  }

  // An offset moves into a view, which leaves a bare coordinate that a generator can vectorise.
  Indices inSource = domainIndices(shape);
  bool moved = false;
  for (auto [dim, operand] : llvm::enumerate(gather.getIndicesMutable())) {
    std::optional<Index> index = known.of(operand.get());
    const Index::Atom *variable = index ? soleVariable(*index) : nullptr;
    if (!variable || !isAffine(*index) || !isInside(*index, shape[dim]) ||
        operand.get().getDefiningOp<IndexOp>())
      continue;
    shape[dim] = variable->max + 1;
    inSource[dim] = index->substitute(
        [&, dim = dim](const Index::Atom &) { return Index::variable(dim, 0, variable->max); });
    operand.set(IndexOp::create(ir, gather.getLoc(), ir.getIndexType(), variable->id));
    moved = true;
  }
  ir.setInsertionPoint(tensorOpOf(gather));
  if (moved)
    gather.getTensorMutable().set(
        GraphBuilder(ir, gather.getLoc()).view(gather.getTensor(), shape, inSource));
}

/// Adds a slice of `tensor`, as slices of its own pieces if it is a concatenation along `axis`.
static void appendSlice(GraphBuilder &graph, Value tensor, int64_t axis, int64_t begin, int64_t end,
                        SmallVector<Value> &pieces) {
  begin = std::max<int64_t>(begin, 0);
  end = std::min(end, shapeOf(tensor)[axis]);
  if (begin >= end)
    return;
  auto concat = tensor.getDefiningOp<ConcatOp>();
  if (!concat || static_cast<int64_t>(concat.getAxis()) != axis)
    return pieces.push_back(graph.slice(tensor, axis, begin, end - begin));
  for (Value piece : concat.getInputs()) {
    appendSlice(graph, piece, axis, begin, end, pieces);
    begin -= shapeOf(piece)[axis];
    end -= shapeOf(piece)[axis];
  }
}

/// `tensor`, with `box` in the place of the elements from `corner` on.
static Value withBox(GraphBuilder &graph, Value tensor, Value box, Shape corner) {
  for (auto [axis, size] : llvm::enumerate(shapeOf(box))) {
    if (size == shapeOf(tensor)[axis])
      continue;
    int64_t begin = std::exchange(corner[axis], 0);
    SmallVector<Value> pieces;
    appendSlice(graph, tensor, axis, 0, begin, pieces);
    pieces.push_back(withBox(graph, graph.slice(tensor, axis, begin, size), box, corner));
    appendSlice(graph, tensor, axis, begin + size, shapeOf(tensor)[axis], pieces);
    return graph.concat(pieces, axis);
  }
  return box;
}

/// The routine's one access to memory, if that is a store which every trip of its loops reaches.
static memref::StoreOp soleStore(RoutineOp routine, const KnownIndices &known) {
  memref::StoreOp store;
  if (routine.getNumResults() == 1 && routine.getBody().getArgument(0).hasOneUse())
    store = dyn_cast<memref::StoreOp>(*routine.getBody().getArgument(0).user_begin());
  for (Operation *op = store ? store->getParentOp() : routine; op != routine;
       op = op->getParentOp())
    if (auto loop = dyn_cast<scf::ForOp>(op); !loop || !known.of(loop.getInductionVar()))
      return nullptr;
  return store;
}

/// A routine that copies a tensor over a box of its init is a concatenation, whose pieces can be
/// written in place and read where they come from.
static bool convertToConcat(RoutineOp routine, const KnownIndices &known) {
  memref::StoreOp store = soleStore(routine, known);
  if (!store || sizesOf(routine) || routine.getInits().empty() || product(known.extents()) == 0)
    return false;
  Value init = routine.getInits()[0];
  Operation *load = store.getValue().getDefiningOp();
  std::optional<Indices> from = known.indicesOf(load);
  std::optional<Indices> to = known.of(store.getIndices());
  if (!from || !to || !isInside(*to, shapeOf(init)) ||
      !isInside(*from, shapeOf(load->getOperand(0))))
    return false;

  Shape shape;
  Shape corner;
  Indices variables(known.extents().size());
  for (auto [dim, index] : llvm::enumerate(*to)) {
    shape.push_back(index.max() - index.min() + 1);
    corner.push_back(index.min());
    if (index.asConstant())
      continue;
    const Index::Atom *variable = soleVariable(index);
    if (!variable || index.terms()[0].coefficient != 1 || !variables[variable->id].asConstant())
      return false;
    variables[variable->id] = Index::variable(dim, 0, variable->max);
  }
  // A small change to a large tensor that an op wrote is cheaper in place. A concatenation only
  // gains pieces, up to a limit, since a long run of changes would list them all each time.
  constexpr int64_t smallChange = 16;
  constexpr size_t mostPieces = 64;
  auto pieces = init.getDefiningOp<ConcatOp>();
  bool takesPieces = pieces && pieces.getInputs().size() < mostPieces;
  bool isInput = isa<BlockArgument>(rootOf(init)) &&
                 isa<func::FuncOp>(rootOf(init).getParentBlock()->getParentOp());
  if (product(shape) != product(known.extents()) ||
      (!isInput && !takesPieces && product(shape) * smallChange < elementCount(init)))
    return false;

  OpBuilder ir(routine);
  GraphBuilder graph(ir, routine.getLoc());
  Value box = graph.view(load->getOperand(0), shape, substitute(*from, variables));
  replaceOp(routine, withBox(graph, init, box, corner));
  return true;
}

void simplifyIndexing(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    if (!bypassViews(op) || !isa<ProducerOp, RoutineOp>(op))
      return;
    for (Region &region : op->getRegions()) {
      KnownIndices known(region);
      if (auto routine = dyn_cast<RoutineOp>(op); routine && convertToConcat(routine, known))
        return;
      size_t rank = domainOf(region).size();
      region.walk([&](GatherOp gather) { simplifyGather(gather, known, rank); });
    }
  });
}

} // namespace castnn
