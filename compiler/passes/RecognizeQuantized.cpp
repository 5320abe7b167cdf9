// Keeps activations in int8 or uint8. The importer writes every quantised model, QDQ or not, as ops
// on widened values; here those ops take the 8-bit codes, and their scales move to the epilogue.
#include "compiler/passes/Optimizations.h"
#include "compiler/passes/QuantizedGemms.h"
#include "compiler/rewrite/Dequantization.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// A padding whose amount varies is a map that gathers a window's `input` or else gives 0. If it
/// gathers dequantised elements, it may as well gather their codes or else give the zero point.
static void padCodesInstead(Value input) {
  auto map = rootOf(input).getDefiningOp<MapOp>();
  auto choice = map ? yieldedBy(map.getBody())[0].getDefiningOp<arith::SelectOp>() : nullptr;
  auto gather = choice ? choice.getTrueValue().getDefiningOp<GatherOp>() : nullptr;
  if (!gather || sizesOf(map) || constantOf(choice.getFalseValue()) != 0)
    return;
  std::optional<Dequantization> real = Dequantization::of(gather.getTensor());
  if (!real || llvm::any_of(llvm::seq(real->shape.size()), [&](size_t dim) {
        return real->scale.variesAlong(dim) || real->zeroPoint.variesAlong(dim);
      }))
    return;

  OpBuilder ir(map);
  GraphBuilder graph(ir, joinLocations(rootOf(gather.getTensor()).getLoc(), map.getLoc()));
  Indices origin(real->shape.size());
  Value source = real->codes(graph);
  Value codes = graph.map(shapeOf(map), [&](ElementBuilder &b) {
    IRMapping copies;
    for (Operation &op : map.getBody().front().without_terminator())
      b.ir().clone(op, copies);
    auto copy = copies.lookup(gather.getResult()).getDefiningOp<GatherOp>();
    Val code = b.create<GatherOp>(ir.getI8Type(), source, copy.getIndices());
    Val zero = convert(real->zeroPoint.read(b, origin, ir.getI32Type()), code.type());
    return select(b.wrap(copies.lookupOrDefault(choice.getCondition())), code, zero);
  });
  replaceOp(map, graph.map(shapeOf(map), [&](ElementBuilder &b) {
    Type type = choice.getType();
    Val code = convert(b.read(codes, b.indices()).asUnsigned(real->isUnsigned), type);
    Val steps = code - real->zeroPoint.read(b, origin, type);
    return type.isF32() ? steps * real->scale.read(b, origin, type) : steps;
  }));
}

static void quantizePool(PoolOp pool) {
  std::optional<Dequantization> input = Dequantization::of(pool.getInput());
  if (!input || !pool.getComputedType().isF32() || !input->zeroPoint.isConstant() ||
      !input->scale.isConstant() || input->scale.constant <= 0 ||
      (pool.getCombiner() != Combiner::Sum && pool.getCombiner() != Combiner::Max))
    return;
  OpBuilder ir(pool);
  GraphBuilder graph(ir, joinLocations(rootOf(pool.getInput()).getLoc(), pool.getLoc()));
  auto epilogue = [&](ElementBuilder &b, Val total) {
    Val real = total * input->scale.constant;
    return copyScalars(b, pool.getEpilogue().front(), b.indices(), real.get());
  };
  replaceOp(pool,
            graph.pool(pool.getCombiner(), input->codes(graph), shapeOf(pool), pool.getWindow(),
                       {pool.getStrides(), pool.getDilations(), pool.getPads(), sizesOf(pool)},
                       epilogue, input->zeroPointAttr()));
}

namespace {

/// A map that only quantises the elements of one tensor, with a constant scale and zero point.
struct Quantizer {
  static std::optional<Quantizer> of(MapOp map) {
    std::optional<Rounding> rounding = Rounding::of(yieldedBy(map.getBody())[0]);
    if (!rounding)
      return std::nullopt;
    auto division = rounding->quotient.getDefiningOp<arith::DivFOp>();
    std::optional<double> scale = division ? constantOf(division.getRhs()) : 1;
    auto read = (division ? division.getLhs() : rounding->quotient).getDefiningOp<ReadOp>();
    if (!scale || !read || read.getPadding())
      return std::nullopt;
    return Quantizer{map, read, *rounding, *scale};
  }

  /// Whether it gives back the very codes that `real` was made from.
  bool undoes(const Dequantization &real) const {
    // Beyond these, a product with the scale may overflow, or be flushed to zero.
    constexpr double moderate = 0x1p100;
    return real.scale.equals(scale) && std::abs(scale) < moderate &&
           std::abs(scale) > 1 / moderate &&
           real.zeroPoint.equals(static_cast<double>(rounding.zeroPoint)) &&
           rounding.fits(real.isUnsigned) && rounding.greatest - rounding.least == UINT8_MAX;
  }

  /// The codes for all of `tensor`, if they take no pass of their own over a tensor of floats.
  Value codesWithoutFloats(GraphBuilder &graph, Value tensor) const {
    if (std::optional<Dequantization> real = Dequantization::of(tensor); real && undoes(*real))
      return real->codes(graph);
    auto concat = rootOf(tensor).getDefiningOp<ConcatOp>();
    if (!concat || !isUsedOnlyBy(concat, map))
      return {};
    // Each piece is then written as codes, straight into its place.
    SmallVector<Value> pieces;
    for (Value piece : concat.getInputs())
      pieces.push_back(codesOf(graph, piece));
    return graph.view(graph.concat(pieces, concat.getAxis()), shapeOf(tensor),
                      throughViews(tensor).indices);
  }

  Value codesOf(GraphBuilder &graph, Value tensor) const {
    if (Value codes = codesWithoutFloats(graph, tensor))
      return codes;
    return graph.map(shapeOf(tensor), [&](ElementBuilder &b) {
      return copyScalars(
          b, map->getRegion(0).front(), domainIndices(shapeOf(map->getResult(0))), {},
          [&](ElementBuilder &, Value, ArrayRef<Index>) { return b.read(tensor, b.indices()); });
    });
  }

  MapOp map;
  ReadOp read;
  Rounding rounding;
  double scale;
};

} // namespace

static void simplifyQuantizer(MapOp map) {
  std::optional<Quantizer> quantizer = Quantizer::of(map);
  if (!quantizer)
    return;
  OpBuilder ir(map);
  GraphBuilder graph(ir, map.getLoc());
  if (Value codes = quantizer->codesWithoutFloats(graph, quantizer->read.getTensor()))
    replaceOp(map, graph.view(codes, shapeOf(map), indicesOf(quantizer->read)));
}

/// Dequantising again in each reader costs less than storing and loading floats.
static void inlineDequantizations(Operation *reader) {
  auto isDequantized = [](Value tensor) {
    std::optional<Dequantization> real = Dequantization::of(rootOf(tensor));
    return real && !isConstantTensor(real->source) && real->scale.isConstant() &&
           real->zeroPoint.isConstant();
  };
  if (llvm::none_of(tensorsUsedBy(reader), isDequantized))
    return;
  rebuildRegions(reader, [&](ElementBuilder &b, Value root, ArrayRef<Index> at) {
    if (!isDequantized(root))
      return Val();
    reader->setLoc(joinLocations(root.getLoc(), reader->getLoc()));
    return copyScalars(b, root.getDefiningOp<MapOp>().getBody().front(), at);
  });
}

void recognizeQuantized(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    if (isa<ConvOp, PoolOp>(op))
      padCodesInstead(op->getOperand(0));
    if (isa<ConvOp, MatMulOp>(op))
      quantizeGemm(cast<ProducerOp>(op));
    else if (auto pool = dyn_cast<PoolOp>(op))
      quantizePool(pool);
    else if (auto map = dyn_cast<MapOp>(op))
      simplifyQuantizer(map);
  });
  forEachOp(model.getBody(), [](Operation *op) {
    if (isa<MapOp, ReduceOp>(op))
      inlineDequantizations(op);
  });
}

} // namespace castnn
