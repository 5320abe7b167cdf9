// Writes each heavy op as maps and reductions.
#include "compiler/expand/Expand.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/expand/LogSoftmax.h"
#include "compiler/expand/SplitAttention.h"
#include "compiler/expand/TreeWalk.h"
#include "dialects/kernel/KernelOps.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

class Expander {
public:
  Expander(OpBuilder &ir, ProducerOp op)
      : graph(ir, op.getLoc()), region(op.getElementRegion()), shape(op.getTensorType().getShape()),
        computed(op.getComputedType()),
        wide(isa<FloatType>(computed) && !computed.isF64() ? ir.getF32Type() : computed),
        zeroPoint(zeroPointOf(op)), sizes(sizesOf(op)) {}

  Value expand(ConvOp op) {
    ArrayRef<int64_t> filter = shapeOf(op.getFilter());
    int64_t outputsPerGroup = std::max<int64_t>(filter[0] / op.getGroups(), 1);
    return reduce(Combiner::Sum, filter.drop_front(), [&](ElementBuilder &b) {
      const Index &output = b.index(shape.size() - 1);
      Indices inFilter{output};
      llvm::append_range(inFilter, ArrayRef(b.indices()).drop_front(shape.size()));
      Index channel = output / outputsPerGroup * filter.back() + inFilter.back();
      Val zero = b.integer(zeroPoint ? zeroPoint.getAPSInt().getExtValue() : 0,
                           typeOf(op.getInput()).getElementType());
      Val input = readTap(b, op.getInput(), inWindow(op, b, channel), zero);
      return multiply(input, b.read(op.getFilter(), inFilter));
    });
  }

  Value expand(MatMulOp op) {
    Value sums = reduce(Combiner::Sum, shapeOf(op.getLhs()).back(), [&](ElementBuilder &b) {
      Indices inLhs(ArrayRef(b.indices()).drop_back());
      Indices inRhs = inLhs;
      inLhs.back() = inRhs[shape.size() - 2] = b.indices().back();
      Val lhs = b.read(op.getLhs(), inLhs);
      return multiply(lhs, b.read(op.getRhs(), inRhs));
    });
    return withSizes(sums, sizes);
  }

  Value expand(PoolOp op) {
    Combiner combiner = op.getCombiner();
    bool isUnsigned = combiner == Combiner::UnsignedMax || combiner == Combiner::UnsignedMin;
    return reduce(combiner, op.getWindow(), [&](ElementBuilder &b) {
      Indices at = inWindow(op, b, b.index(shape.size() - 1));
      if (zeroPoint)
        return readQuantizedTap(b, op, at);
      Val skipped = identityOf(b, combiner, typeOf(op.getInput()).getElementType());
      Val input = readTap(b, op.getInput(), at, skipped);
      return convert(input.asUnsigned(isUnsigned), wide);
    });
  }

  Value expand(SoftmaxOp op) {
    auto input = [&](ElementBuilder &b) { return readWide(b, op.getInput()); };
    Value largest = reduceRows(Combiner::Max, input);
    auto shifted = [&](ElementBuilder &b) {
      Val element = input(b);
      return element - readRow(b, largest);
    };
    auto weight = [&](ElementBuilder &b) {
      Val power = exp(shifted(b));
      power.get().getDefiningOp()->setAttr(kernel::nonPositiveAttrName, b.ir().getUnitAttr());
      return power;
    };
    if (logarithmOf(op)) {
      // The max adds 1 to the sum. Saying so lets the kernel flush denormals.
      Value logSum = reduceRows(Combiner::Sum, weight,
                                [](ElementBuilder &, Val sum) { return log(max(sum, 1)); });
      return graph.map(shape, [&](ElementBuilder &b) {
        Val element = shifted(b);
        return epilogue(b, element - readRow(b, logSum));
      });
    }
    Value total = reduceRows(Combiner::Sum, weight);
    return graph.map(shape, [&](ElementBuilder &b) {
      Val element = weight(b);
      return epilogue(b, element / readRow(b, total));
    });
  }

  Value expand(NormOp op) {
    auto input = [&](ElementBuilder &b) { return readWide(b, op.getInput()); };
    Value mean = op.getCentered() ? meanOfRows(op.getInput()) : Value();
    auto deviation = [&](ElementBuilder &b) {
      Val element = input(b);
      return mean ? element - readRow(b, mean) : element;
    };
    Value scale = reduceRows(
        Combiner::Sum,
        [&](ElementBuilder &b) {
          Val element = deviation(b);
          return element * element;
        },
        [&](ElementBuilder &, Val sum) {
          return 1.0 / sqrt(sum / shape.back() + op.getEpsilon().convertToDouble());
        });
    return graph.map(shape, [&](ElementBuilder &b) {
      Val element = deviation(b);
      return epilogue(b, element * readRow(b, scale));
    });
  }

  Value expand(TreesOp op) {
    return expandTrees(graph, op, [&](ElementBuilder &b, Val total) { return epilogue(b, total); });
  }

private:
  /// The op's own epilogue, which is built in a region of the same domain.
  Val epilogue(ElementBuilder &b, Val value) {
    IRMapping mapping;
    mapping.map(region.getArgument(0), convert(value, computed).get());
    for (Operation &op : region.front().without_terminator()) {
      if (isLogOfSoftmax(&op))
        mapping.map(op.getResult(0), mapping.lookup(op.getOperand(0)));
      else
        b.ir().clone(op, mapping);
    }
    return b.wrap(mapping.lookupOrDefault(yieldedBy(region)[0]));
  }

  Value reduce(Combiner combiner, ArrayRef<int64_t> extents, ElementBody body) {
    return graph.reduce(shape, combiner, extents, body,
                        [&](ElementBuilder &b, Val total) { return epilogue(b, total); });
  }

  /// The body's domain is the op's shape.
  Value reduceRows(Combiner combiner, ElementBody body, Epilogue then = nullptr) {
    return withSizes(graph.reduce(shape.drop_back(), combiner, shape.back(), body, then), sizes);
  }

  /// Shifted by the first element, a row of equal values has exactly that mean.
  Value meanOfRows(Value tensor) {
    auto first = [&](ElementBuilder &b) {
      Indices at(ArrayRef(b.indices()).take_front(shape.size() - 1));
      at.push_back(0);
      return convert(b.read(tensor, at, b.floating(0, typeOf(tensor).getElementType())), wide);
    };
    auto shifted = [&](ElementBuilder &b) {
      Val element = readWide(b, tensor);
      return element - first(b);
    };
    return reduceRows(Combiner::Sum, shifted, [&](ElementBuilder &b, Val sum) {
      Val rest = sum / shape.back();
      return first(b) + rest;
    });
  }

  Val readWide(ElementBuilder &b, Value tensor) {
    return convert(b.read(tensor, b.indices()), wide);
  }

  static Val readRow(ElementBuilder &b, Value perRow) {
    return b.read(perRow, ArrayRef(b.indices()).drop_back());
  }

  /// Whether a window's tap comes before the end of a run's input.
  Val precedesEnd(ElementBuilder &b, ArrayRef<Index> at) {
    Val precedes = b.boolean(true);
    if (sizes)
      for (auto [size, index] : llvm::zip_first(sizes.getValues(), at.drop_front()))
        precedes = size.varies() ? precedes & b.less(index, b.size(size)) : precedes;
    return precedes;
  }

  Val readTap(ElementBuilder &b, Value input, ArrayRef<Index> at, Val padding) {
    Val element = b.read(input, at, padding);
    return sizes ? select(precedesEnd(b, at), element, padding) : element;
  }

  Val readQuantizedTap(ElementBuilder &b, PoolOp op, ArrayRef<Index> at) {
    Val inside = precedesEnd(b, at);
    for (auto [index, size] : llvm::zip_equal(at, shapeOf(op.getInput())))
      inside = inside & b.inRange(index, size);
    Val code = b.read(op.getInput(), at, b.integer(0, b.ir().getI8Type()));
    Val steps = centered(code, zeroPoint, wide);
    return select(inside, steps, identityOf(b, op.getCombiner(), wide));
  }

  Val multiply(Val lhs, Val rhs) {
    Val left = zeroPoint ? centered(lhs, zeroPoint, wide) : convert(lhs, wide);
    return left * convert(rhs, wide);
  }

  /// Where the input is read, in a domain of the result's shape followed by the window.
  template <typename Op>
  Indices inWindow(Op op, ElementBuilder &b, const Index &channel) {
    Indices at{b.index(0)};
    for (size_t dim = 0; dim + 2 < shape.size(); ++dim)
      at.push_back(b.index(dim + 1) * op.getStrides()[dim] +
                   b.index(shape.size() + dim) * op.getDilations()[dim] - op.getPads()[dim]);
    at.push_back(channel);
    return at;
  }

  GraphBuilder graph;
  Region &region;
  ArrayRef<int64_t> shape;
  /// The type that the epilogue gets, and the one that is computed in: never a 16-bit float.
  Type computed;
  Type wide;
  IntegerAttr zeroPoint;
  SizesAttr sizes;
};

} // namespace

bool isHeavyOp(Operation *op) { return isa<ProducerOp>(op) && !isa<MapOp, ReduceOp>(op); }

static Value expandAttention(OpBuilder &ir, AttentionOp op) {
  Value result;
  for (ProducerOp part : splitAttention(ir, op)) {
    OpBuilder before(part);
    result = expandToPrimitives(before, part);
    part->getResult(0).replaceAllUsesWith(result);
    part.erase();
  }
  return result;
}

Value expandToPrimitives(OpBuilder &ir, ProducerOp op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](AttentionOp attention) { return expandAttention(ir, attention); })
      .Case<ConvOp, MatMulOp, PoolOp, SoftmaxOp, NormOp, TreesOp>(
          [&](auto heavy) { return Expander(ir, op).expand(heavy); })
      .DefaultUnreachable("not a heavy op");
}

} // namespace castnn
