// Goes backward from the outputs, and gives each op the box that its users read. Along an axis that
// an op does not reduce, a size is only an optimisation: where the indices cannot be followed, the
// op runs at its bound, which is slow and still right.
#include "compiler/emit/AffineIndex.h"
#include "compiler/memory/Demand.h"
#include "compiler/memory/MemoryPasses.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/support/IndexLists.h"
#include "dialects/graph/Bindings.h"
#include "dialects/graph/TreeOps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

/// `box` with one axis for each dimension.
Box hullOf(const Box &box) {
  SizeExprs sizes;
  for (int64_t dim = 0; dim < box.rank(); ++dim)
    sizes.push_back(box.size(dim));
  return Box(box.shape(), sizes);
}

bool isSameBox(const Box &lhs, const Box &rhs) {
  return llvm::equal(lhs.axes(), rhs.axes(), [](const Box::Axis &left, const Box::Axis &right) {
    return left.bound == right.bound && isSame(left.size, right.size);
  });
}

class BoxInference {
public:
  explicit BoxInference(func::FuncOp model) : bindings(model) {}

  void run(func::FuncOp model) {
    for (auto [number, output] : llvm::enumerate(yieldedBy(model.getBody())))
      demand(output, boxOfPort(outputPort(model, number), output));
    visit(model.front());

    for (BlockArgument input : model.getArguments())
      markVarying(input, boxOfPort(inputPort(model, input.getArgNumber()), input));
    // The copy of an input stops at its sizes, which hides them from the ops that read the copy.
    model.walk([&](MapOp map) {
      if (sizesOf(map))
        markVarying(map, limitsOf(map));
    });
    model.walk([](Operation *op) { op->removeAttr(atBoundAttrName); });
    for (const Read &read : llvm::reverse(reads))
      followVarying(read);
  }

private:
  /// For the report of ops at their bounds.
  struct Read {
    Operation *reader;
    /// Over which `demand` runs.
    Indices coordinates;
    Value root;
    Demand demand;
    /// The tensor that it goes into.
    Value result;
  };

  void demand(Value tensor, const LiveIndices &variables, ArrayRef<Index> at) {
    auto [root, indices] = throughViews(tensor, at);
    if (isConstantTensor(root))
      return;
    demands[root].push_back({variables, indices});
    if (result)
      reads.push_back({reader, variables.coordinates, root, demands[root].back(), result});
  }

  void demand(Value tensor, const Box &box) {
    LiveIndices variables(box);
    demand(tensor, variables, variables.coordinates);
  }

  /// A user may name a size that the data decides only after `root` has been computed.
  Box neededOf(Value root) {
    return bindings.knownAt(root.getDefiningOp(), boxAround(shapeOf(root), demands[root]));
  }

  void visit(Block &block) {
    for (Operation &op : llvm::reverse(block)) {
      reader = &op;
      result = op.getNumResults() > 0 ? op.getResult(0) : Value();
      llvm::TypeSwitch<Operation *>(&op)
          .Case<ProducerOp, RoutineOp, ConcatOp, LoopOp>([&](auto known) { visitOp(known); })
          .Case([&](BindOp bind) { demand(bind.getValue(), Box()); })
          .Case<IfOp, DepthFirstOp>([&](auto) { visitGraphs(&op); });
    }
  }

  /// The same part of `source` is needed as of `destination`.
  void passOn(Value destination, Value source, const Box &box) {
    result = destination;
    demand(source, box);
  }

  void visitGraphs(Operation *op) {
    if (auto branch = dyn_cast<IfOp>(op))
      demand(branch.getCondition(), Box());
    for (Region &region : op->getRegions()) {
      reader = op;
      for (auto [own, yielded] : llvm::zip_equal(op->getResults(), yieldedBy(region)))
        // A group yields its last layer even if only its own reduction reads that.
        if (!isa<DepthFirstOp>(op) || !own.use_empty())
          passOn(own, yielded, neededOf(own));
      visit(region.front());
    }
  }

  void visitOp(LoopOp loop) {
    // What a trip needs of the one before may grow from trip to trip, as in a stencil.
    constexpr int mostRounds = 4;
    Block &body = loop.getBody().front();
    if (loop.getConditional())
      demand(body.getArgument(0), Box());
    auto carried = [&](unsigned number) {
      std::vector<Demand> both = demands[loop.getResult(number)];
      llvm::append_range(both, demands[body.getArgument(number)]);
      return bindings.knownAt(loop, boxAround(shapeOf(loop.getResult(number)), both));
    };
    // A value that only later trips use has no demand yet, which would count as whole.
    SmallVector<std::optional<Box>> boxes(loop.getNumResults());
    for (int round = 0, changes = 1; changes > 0; ++round) {
      changes = 0;
      for (auto [number, box] : llvm::enumerate(boxes)) {
        if (round < mostRounds && demands[loop.getResult(number)].empty() &&
            demands[body.getArgument(number)].empty())
          continue;
        Box next = round < mostRounds ? carried(number) : Box(shapeOf(loop.getResult(number)));
        if (box && isSameBox(*box, next))
          continue;
        box = next;
        ++changes;
        result = nullptr;
        demand(yieldedBy(loop.getBody())[number], next);
      }
      if (changes > 0 || round == 0)
        visit(body);
    }
    reader = loop;
    for (auto [init, own, argument, box] :
         llvm::zip_equal(loop.getInits(), loop.getResults(), body.getArguments(), boxes))
      for (Value destination : {Value(own), Value(argument)})
        passOn(destination, init, box.value_or(Box(shapeOf(init))));
  }

  void visitOp(ConcatOp concat) {
    Box box = neededOf(concat);
    auto axis = static_cast<int64_t>(concat.getAxis());
    SizeExpr rest = box.size(axis);
    if (demands[concat].empty())
      return;
    for (Value piece : concat.getInputs()) {
      int64_t length = shapeOf(piece)[axis];
      demand(piece, box.slice(0, axis) + Box(length, clamp(rest, 0, length)) +
                        box.slice(axis + 1, box.rank()));
      rest = rest - length;
    }
  }

  void visitOp(RoutineOp routine) {
    visitRegion(routine.getBody(), limitsOf(routine));
    for (auto [init, own] : llvm::zip(routine.getInits(), routine.getResults()))
      if (!demands[own].empty())
        passOn(own, init, neededOf(own));
  }

  void visitRegion(Region &region, const Box &domain) {
    const LiveIndices variables(domain);
    auto gather = [&](Value tensor, ValueRange indices) {
      LiveIndices extended = variables;
      Indices at;
      for (auto [index, bound] : llvm::zip_equal(indices, shapeOf(tensor)))
        at.push_back(extended.add(index, bound));
      demand(tensor, extended, at);
    };
    region.walk([&](Operation *op) {
      if (auto read = dyn_cast<ReadOp>(op))
        demandRead(read, variables);
      else if (auto gathered = dyn_cast<GatherOp>(op))
        gather(gathered.getTensor(), gathered.getIndices());
      else if (auto load = dyn_cast<memref::LoadOp>(op))
        gather(
            region.getParentOp()->getResult(cast<BlockArgument>(load.getMemRef()).getArgNumber()),
            load.getIndices());
    });
  }

  /// An index that leaves the tensor must not be followed through its views.
  void demandRead(ReadOp read, LiveIndices variables) {
    Indices at = applyMap(read.getMap(), variables.coordinates);
    for (auto [index, bound] : llvm::zip_equal(at, shapeOf(read.getTensor())))
      if (read.getPadding() && !isInside(index, bound))
        index = variables.add(bound, clamp(variables.reach(index), 0, bound));
    demand(read.getTensor(), variables, at);
  }

  /// Kernels take the channels of a window, and the rows of a norm or of attention's result, whole.
  static Box computedBox(ProducerOp op, const Box &needed) {
    if (isa<MapOp>(*op))
      return sizesOf(op) ? limitsOf(op) : needed;
    if (isa<ReduceOp, MatMulOp>(*op))
      return needed;
    Box last = isa<SoftmaxOp>(*op) ? limitsOf(op) : Box(op.getTensorType().getShape().back());
    return (isa<ConvOp, PoolOp, TreesOp>(*op) ? hullOf(needed) : needed).dropBack(1) + last;
  }

  void visitOp(ProducerOp op) {
    // Within a loop, a later round may find its users.
    if (demands[op->getResult(0)].empty() && op->getParentOfType<LoopOp>())
      return setBox(op, Box());
    Box box = computedBox(op, neededOf(op->getResult(0)));
    setBox(op, isa<MapOp>(*op) && sizesOf(op) ? Box() : box);
    visitRegion(op.getElementRegion(), box);
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](ReduceOp reduce) { visitRegion(reduce.getBody(), box + limitsOf(op)); })
        .Case<SoftmaxOp, NormOp>([&](auto rows) { demand(rows.getInput(), box); })
        .Case([&](MatMulOp matmul) {
          demand(matmul.getLhs(), box.dropBack(1) + limitsOf(op));
          demandRight(matmul.getRhs(), box.dropBack(2) + limitsOf(op) + box.takeBack(1));
        })
        .Case([&](AttentionOp attention) { visitAttention(attention, box); })
        .Case([&](TreesOp trees) {
          demand(trees.getKeys(), box.dropBack(1) + Box(shapeOf(trees.getKeys()).back()));
          for (Value table : trees->getOperands().drop_front())
            demandRight(table, Box(shapeOf(table)));
        })
        .Case([&](PoolOp pool) { demandWindows(pool, box); })
        .Case([&](ConvOp conv) {
          demandWindows(conv, box);
          demandRight(conv.getFilter(), Box(shapeOf(conv.getFilter())));
        });
  }

  /// For an operand whose dimensions are not the result's.
  void demandRight(Value operand, const Box &box) {
    size_t count = reads.size();
    demand(operand, box);
    if (reads.size() > count)
      reads.back().coordinates.clear();
  }

  void visitAttention(AttentionOp op, const Box &box) {
    Box depth(shapeOf(op.getQuery()).back());
    visitRegion(op.getScore(), box.dropBack(1) + limitsOf(op));
    demand(op.getQuery(), box.dropBack(1) + depth);
    if (op.getVisible())
      demand(op.getVisible(), box.dropBack(1) + Box(2));
    demandRight(op.getKey(), box.dropBack(2) + depth + limitsOf(op));
    demandRight(op.getValue(), box.dropBack(2) + limitsOf(op) + box.takeBack(1));
  }

  template <typename Op>
  void demandWindows(Op op, const Box &box) {
    demand(op.getInput(), box.slice(0, 1) + windowInputOf(op) + Box(shapeOf(op.getInput()).back()));
    // The limits hide the result's sizes from the input.
    Box limits = limitsOf(op);
    for (const Box::Axis &axis : limits.axes())
      if (!axis.isFull())
        limited.push_back({op, axis.dim + 1});
  }

  void markVarying(Value tensor, const Box &box) {
    for (const Box::Axis &axis : box.axes())
      if (!axis.isFull())
        varying.insert({tensor, axis.dim});
  }

  /// An op is at its bound if it reads all of a dimension whose size varies. Its own dimensions
  /// that lead there then vary too.
  void followVarying(const Read &read) {
    auto markAtBound = [&] {
      if (isa<ProducerOp, RoutineOp>(read.reader))
        read.reader->setAttr(atBoundAttrName, UnitAttr::get(read.reader->getContext()));
    };
    ArrayRef<int64_t> own = shapeOf(read.result);
    for (auto [op, dim] : limited) {
      if (op != read.reader)
        continue;
      varying.insert({read.result, dim});
      if (own[dim] > 1 && !boxOf(op).size(dim).varies())
        markAtBound();
    }
    for (auto [dim, index, bound] : llvm::enumerate(read.demand.at, shapeOf(read.root))) {
      if (bound == 1 || !varying.contains({read.root, dim}) ||
          read.demand.variables.reach(index) != bound)
        continue;
      markAtBound();
      for (auto [number, coordinate] : llvm::enumerate(read.coordinates))
        for (const Index::Term &term : coordinate.terms())
          if (number < own.size() && !isa<RoutineOp>(read.reader) && index.dependsOn(term.atom->id))
            varying.insert({read.result, number});
    }
  }

  Bindings bindings;
  llvm::DenseMap<Value, std::vector<Demand>> demands;
  /// The op that is being visited, and the tensor that takes what it reads.
  Operation *reader = nullptr;
  Value result;
  std::vector<Read> reads;
  SmallVector<std::pair<Operation *, int64_t>> limited;
  llvm::DenseSet<std::pair<Value, int64_t>> varying;
};

} // namespace

void inferBoxes(func::FuncOp model) {
  if (hasVaryingSizes(model))
    BoxInference(model).run(model);
}

} // namespace castnn
