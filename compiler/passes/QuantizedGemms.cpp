// A quantised op knows one constant zero point, that of its left operand, and signed weights. The
// others become terms of the epilogue, by
//   sum (a - za) (w - zw)  =  sum (a - za) w  -  zw sum (a - za)
//   sum (a - za) w         =  sum a w         -  za sum w
#include "compiler/passes/QuantizedGemms.h"

#include "compiler/rewrite/Dequantization.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Weights.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

/// What the rewrite needs to know of either op. A *column* is a result's last coordinate.
class QuantizedGemm {
public:
  QuantizedGemm(ProducerOp op, Dequantization left, Dequantization right)
      : op(op), conv(dyn_cast<ConvOp>(*op)), left(std::move(left)), right(std::move(right)),
        accumulatorType(op.getComputedType()), shape(op.getTensorType().getShape()),
        last(shape.size() - 1), ir(op), graph(ir, op.getLoc()),
        groups(conv ? static_cast<int64_t>(conv.getGroups()) : 1),
        depth(conv ? product(ArrayRef(this->right.shape).drop_front()) : this->left.shape.back()) {
    if (conv)
      std::tie(pads, inputSizes) = std::pair(Shape(conv.getPads()), sizesOf(conv));
    else
      liveDepth = sizesOf(op);
  }

  bool isExact() const {
    // A float op's accumulators do not wrap around, so the int32 ones must not either.
    constexpr int64_t greatestProduct = int64_t{255} * 255;
    if (isReal() && depth > INT32_MAX / greatestProduct)
      return false;
    auto variesInSum = [&](const QuantizationParameter &ofLeft,
                           const QuantizationParameter &ofRight) {
      return conv ? ofLeft.variesBesideFirst() || ofRight.variesBesideFirst()
                  : ofLeft.variesAlong(last) || ofRight.variesAlong(last - 1);
    };
    return !variesInSum(left.scale, right.scale) && !variesInSum(left.zeroPoint, right.zeroPoint);
  }

  void rewrite() {
    input = left.codes(graph);
    if (conv && !left.zeroPoint.isConstant())
      padWithZeroPoint();
    Value weights = signedWeights();
    Value weightSums = left.zeroPoint.isConstant() ? Value() : sumsOf(weights);
    Value inputSums = hasWeightZero() ? sumsOfInput() : Value();
    Value result = multiply(weights, shape, [&](ElementBuilder &b, Val sum) {
      sum = corrected(b, sum, weightSums, inputSums);
      return copyScalars(b, op.getElementRegion().front(), b.indices(), scaled(b, sum).get());
    });
    for (Value operand : op->getOperands())
      result.setLoc(joinLocations(rootOf(operand).getLoc(), result.getLoc()));
    replaceOp(op, result);
    eraseDead(superseded);
  }

private:
  /// Otherwise the op is one on integers, such as MatMulInteger, and has no scales.
  bool isReal() const { return accumulatorType.isF32(); }
  /// Such a filter is so small that it can hold 16 bits, and lose its zero point.
  bool isDepthwise() const { return conv && right.shape.back() == 1 && shape.back() == groups; }
  /// Of each sum in a run.
  SizeExpr terms() const { return liveDepth ? liveDepth.getValues()[0] : depth; }
  int64_t weightShift() const { return right.isUnsigned ? 128 : 0; }
  bool hasWeightZero() const {
    return !isDepthwise() && !right.zeroPoint.equals(static_cast<double>(weightShift()));
  }

  /// The indices of an element of each operand that goes into the result's element `at`.
  Indices inLeft(ArrayRef<Index> at) const {
    Indices indices(at.take_front(conv ? 1 : last));
    indices.resize(shape.size());
    return indices;
  }
  Indices inRight(ArrayRef<Index> at) const {
    Indices indices(conv ? at.take_back() : at);
    indices.resize(shape.size());
    if (!conv)
      indices[last - 1] = 0;
    return indices;
  }

  Value multiply(Value weights, ArrayRef<int64_t> sizes, Epilogue epilogue) {
    if (!conv)
      return withSizes(graph.matmul(input, weights, epilogue, left.zeroPointAttr()), liveDepth);
    return graph.conv(input, weights, sizes,
                      {conv.getStrides(), conv.getDilations(), pads, inputSizes}, groups, epilogue,
                      left.zeroPointAttr());
  }

  /// The op can pad with a constant only.
  void padWithZeroPoint() {
    Shape sizes = left.shape;
    for (auto [dim, stride, dilation] : llvm::enumerate(conv.getStrides(), conv.getDilations()))
      sizes[dim + 1] = (shape[dim + 1] - 1) * stride + (right.shape[dim + 1] - 1) * dilation + 1;
    Indices at = domainIndices(sizes);
    for (auto [dim, pad] : llvm::enumerate(pads))
      at[dim + 1] += -pad;
    if (isInside(at, left.shape) && !inputSizes)
      return;
    input = graph.map(sizes, [&, source = input](ElementBuilder &b) {
      Val zero = left.zeroPoint.read(b, inLeft(at), ir.getI8Type());
      Val code = b.read(source, at, zero);
      for (size_t dim = 0; inputSizes && dim < pads.size(); ++dim)
        code = select(b.less(at[dim + 1], b.size(inputSizes.getValues()[dim])), code, zero);
      return code;
    });
    llvm::fill(pads, 0);
    inputSizes = nullptr;
  }

  /// A map over the operand's shape that is computed once for all the batches that share it.
  Value mapOfWeights(function_ref<Val(ElementBuilder &, Val)> function) {
    Value codes = right.codes(graph);
    Shape distinct = right.shape;
    for (size_t dim = 0; !conv && dim + 1 < last; ++dim)
      distinct[dim] = rootOffset(codes).dependsOn(dim) ? distinct[dim] : 1;
    Value mapped = graph.map(
        distinct, [&](ElementBuilder &b) { return function(b, b.read(codes, b.indices())); });
    return graph.broadcast(folded(mapped), right.shape);
  }

  /// Erases nothing yet, since what `tensor` uses may still be waiting for its other user.
  Value folded(Value tensor) {
    HostTensor elements;
    if (llvm::all_of(tensorsUsedBy(tensor.getDefiningOp()), isConstantTensor))
      elements = tryEvaluate(tensor);
    if (!elements)
      return tensor;
    superseded.push_back(tensor);
    return createConstant(ir, tensor.getLoc(), elements);
  }

  Value signedWeights() {
    if (isDepthwise() && (right.isUnsigned || !right.zeroPoint.equals(0)))
      return mapOfWeights([&](ElementBuilder &b, Val code) {
        Val wide = convert(code.asUnsigned(right.isUnsigned), ir.getI16Type());
        return wide - right.zeroPoint.read(b, b.indices(), wide.type());
      });
    if (right.isUnsigned)
      return mapOfWeights([&](ElementBuilder &b, Val code) {
        return convert(convert(code.asUnsigned(), b.ir().getI32Type()) - weightShift(),
                       code.type());
      });
    Value codes = right.codes(graph);
    return rootOffset(codes).strides(shape.size()) ? codes : folded(codes);
  }

  /// The sum of each column of the weights, in a tensor that broadcasts to the result.
  Value sumsOf(Value weights) {
    Shape sizes(ArrayRef(shape).take_back(conv ? 1 : shape.size()));
    for (size_t dim = 0; dim + 1 < sizes.size(); ++dim)
      sizes[dim] = dim + 1 < last && rootOffset(weights).dependsOn(dim) ? sizes[dim] : 1;
    Shape extents = conv ? Shape(ArrayRef(right.shape).drop_front()) : Shape{depth};
    Value sums = graph.reduce(sizes, Combiner::Sum, extents, [&](ElementBuilder &b) {
      Indices at = b.indices();
      if (!conv)
        at[last - 1] = at.pop_back_val();
      return convert(b.read(weights, at), ir.getI32Type());
    });
    return liveDepth ? withSizes(sums, liveDepth) : folded(sums);
  }

  /// What each group of the result would be if all the weights were one.
  Value sumsOfInput() {
    Shape ones = right.shape;
    Shape sizes = shape;
    (conv ? ones.front() : ones.back()) = sizes.back() = groups;
    auto type = RankedTensorType::get({}, ir.getI8Type());
    Value one = ConstantOp::create(ir, op.getLoc(), type, DenseElementsAttr::get(type, int8_t{1}));
    return multiply(graph.broadcast(one, ones), sizes, nullptr);
  }

  Val corrected(ElementBuilder &b, Val sum, Value weightSums, Value inputSums) {
    Val inputZero = left.zeroPoint.read(b, inLeft(b.indices()), sum.type());
    if (weightSums)
      sum = sum - inputZero * b.readBroadcast(weightSums);
    if (!inputSums)
      return sum;
    Indices at = b.indices();
    at.back() = at.back() / (shape.back() / groups);
    Val total = b.read(inputSums, at);
    if (weightSums)
      total = total - inputZero * convert(b.value(b.size(terms())), sum.type());
    Val weightZero = right.zeroPoint.read(b, inRight(b.indices()), sum.type()) - weightShift();
    return sum - total * weightZero;
  }

  Val scaled(ElementBuilder &b, Val sum) {
    if (!isReal())
      return sum;
    Val first = left.scale.read(b, inLeft(b.indices()), b.f32());
    Val both = first * right.scale.read(b, inRight(b.indices()), b.f32());
    return convert(sum, b.f32()) * both;
  }

  ProducerOp op;
  ConvOp conv;
  Dequantization left;
  Dequantization right;
  Type accumulatorType;
  Shape shape;
  size_t last;
  OpBuilder ir;
  GraphBuilder graph;
  int64_t groups;
  int64_t depth;
  Shape pads;
  SizesAttr inputSizes;
  SizesAttr liveDepth;
  Value input;
  SmallVector<Value> superseded;
};

} // namespace

void quantizeGemm(ProducerOp op) {
  std::optional<Dequantization> left = Dequantization::of(op->getOperand(0));
  std::optional<Dequantization> right = Dequantization::of(op->getOperand(1));
  Type computed = op.getComputedType();
  auto isComputed = [&](Value operand) { return typeOf(operand).getElementType() == computed; };
  if (!left || !right || !llvm::all_of(op->getOperands(), isComputed))
    return;
  if (QuantizedGemm gemm(op, *left, *right); gemm.isExact())
    gemm.rewrite();
}

} // namespace castnn
