// ONNX Runtime's operators for weights that are quantised in blocks. MatMulNBits takes stored
// weights as a compressed constant, and MatMulBnb4 as floats. Anything else is dequantised as
// DequantizeLinear does it, which later passes know.
#include "compiler/constants/CompressedData.h"
#include "compiler/emit/AffineIndex.h"
#include "compiler/emit/Views.h"
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Gather.h"
#include "compiler/import/operators/Quantized.h"
#include "compiler/import/tensors/LowBitTypes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace castnn::onnx {
namespace {

Expected<int64_t> bitsAttribute(Node &node) {
  int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    return makeError("'bits' must be 2, 4 or 8, but is {0}", bits);
  return bits;
}

/// A tensor of `shape` from one whose last axis packs its codes into bytes.
Tensor unpack(Node &node, const Tensor &bytes, const Shape &shape, int64_t bits) {
  return node.map(DType::UInt8, shape,
                  [&](ElementBuilder &b) { return readPacked(b, bytes, b.indices(), bits); });
}

/// Each `block` codes along `axis` share a scale and a zero point, which may also be null or one
/// number for all.
Tensor dequantizeBlocks(Node &node, const Tensor &codes, Quantization how, int64_t axis,
                        int64_t block) {
  for (Tensor *numbers : {&how.scale, &how.zeroPoint})
    if (*numbers && numbers->rank() > 0)
      *numbers = node.view(*numbers, codes.shape(), [&](ArrayRef<Index> at) {
        return replaced(at, axis, at[axis] / block);
      });
  return dequantize(node, codes, how);
}

Tensor middleCode(Node &node, int64_t bits) {
  return node.integerConstant(DType::UInt8, {}, int64_t{1} << (bits - 1));
}

/// Each of the `columns` has its own run of elements or of packed bytes, `length` long.
Expected<Tensor> perColumn(Node &node, size_t operand, int64_t columns, int64_t length) {
  Tensor x = node.input(operand);
  if (!x.isBounded() && x.elementCount() != columns * length)
    return makeError("input {0} must have {1} x {2} elements, but is {3}", operand, columns, length,
                     x.str());
  return node.reshape(x, {columns, length});
}

/// The constant that holds the elements of `tensor` in their order, perhaps as 16-bit floats.
graph::ConstantOp storageOf(mlir::Value tensor) {
  auto [root, at] = throughViews(tensor);
  if (auto map = root.getDefiningOp<graph::MapOp>()) {
    auto widening = graph::yieldedBy(map.getBody())[0].getDefiningOp<mlir::arith::ExtFOp>();
    auto read = widening ? widening.getIn().getDefiningOp<graph::ReadOp>() : nullptr;
    if (!read || read.getPadding())
      return nullptr;
    RootElement source = throughViews(read.getTensor(), applyMap(read.getMap(), at));
    root = source.root;
    at = source.indices;
  }
  ArrayRef<int64_t> shape = graph::shapeOf(tensor);
  bool isInOrder = product(graph::shapeOf(root)) == product(shape) &&
                   linearize(at, graph::shapeOf(root)) == linearize(domainIndices(shape), shape);
  return isInOrder ? root.getDefiningOp<graph::ConstantOp>() : nullptr;
}

/// Null unless the model stores `x`. Floats come as `f32`.
HostTensor storedElements(const Tensor &x) {
  graph::ConstantOp constant = storageOf(x.value);
  if (!constant || x.isBounded() || x.elementType().isF64())
    return {};
  HostTensor stored = constantData(constant).reshaped(x.shape());
  return stored.elementType() == x.elementType() ? stored : roundedTo(stored, x.elementType());
}

/// The codes of each row of `bytes` as the floats of a tensor of `type`.
HostTensor unpackedZeroPoints(const HostTensor &bytes, mlir::RankedTensorType type, int64_t bits) {
  HostTensor zeroPoints = HostTensor::zeros(type);
  float *to = zeroPoints.mutableValues<float>().data();
  int64_t blocks = type.getDimSize(1);
  for (int64_t row = 0; row < type.getDimSize(0); ++row) {
    const uint8_t *from = &bytes.values<uint8_t>()[row * bytes.shape()[1]];
    for (int64_t block = 0; block < blocks; ++block)
      *to++ = static_cast<float>(codeAt(from, block, bits));
  }
  return zeroPoints;
}

/// The operands of a MatMulNBits, each with a row for each column of the result.
struct BlockWeights {
  Tensor packed;
  /// The zero points may be packed too.
  Quantization how;
  int64_t bits;
  int64_t block;

  /// Columns x depth, with the whole of the last block. Null unless all operands are stored.
  Tensor compressed(Node &node, bool int8Activations) const {
    CompressedData data{.codes = storedElements(packed),
                        .blocks = {1, block},
                        .scales = storedElements(how.scale),
                        .zeroPoints = how.zeroPoint ? storedElements(how.zeroPoint) : HostTensor(),
                        .commonZeroPoint = static_cast<float>(1 << (bits - 1)),
                        .packedBits = bits,
                        .int8Activations = int8Activations};
    if (!data.codes || !data.scales || (how.zeroPoint && !data.zeroPoints) ||
        product(data.shape()) > maxElements)
      return {};
    if (how.zeroPoint.dtype == DType::UInt8)
      data.zeroPoints = unpackedZeroPoints(data.zeroPoints, data.scales.type(), bits);
    else if (data.zeroPoints && data.zeroPoints.type() != data.scales.type())
      return {};
    mlir::OpBuilder ir(storageOf(packed.value));
    return {createConstant(ir, node.location(), data), how.scale.dtype};
  }

  Tensor dequantized(Node &node, int64_t depth) const {
    Quantization numbers = how;
    if (!how.zeroPoint)
      numbers.zeroPoint = middleCode(node, bits);
    else if (how.zeroPoint.dtype == DType::UInt8)
      numbers.zeroPoint = unpack(node, how.zeroPoint, Shape(how.scale.shape()), bits);
    Tensor codes = unpack(node, packed, {packed.dim(0), depth}, bits);
    return dequantizeBlocks(node, codes, numbers, 1, block);
  }
};

Expected<Results> matMulNBits(Node &node) {
  int64_t depth = TRY(node.requiredSize("K"));
  int64_t columns = TRY(node.requiredSize("N"));
  int64_t block = TRY(node.requiredSize("block_size"));
  int64_t bits = TRY(bitsAttribute(node));
  if (block * bits % 8 != 0 || node.input(4) || node.input(1).dtype != DType::UInt8)
    return makeError("it needs uint8 weights in blocks of whole bytes, and no group indices");
  if (node.integer("weight_prepacked", 0) != 0)
    return makeError("'weight_prepacked' is not supported; export the weights in the plain layout");
  TRY(checkShape({depth, columns}));
  int64_t blocks = ceilDiv(depth, block);
  BlockWeights operands{TRY(perColumn(node, 1, columns, blocks * block * bits / 8)),
                        {TRY(perColumn(node, 2, columns, blocks))},
                        bits,
                        block};
  if (Tensor zeroPoints = node.input(3))
    operands.how.zeroPoint = TRY(perColumn(
        node, 3, columns, zeroPoints.dtype == DType::UInt8 ? ceilDiv(blocks * bits, 8) : blocks));

  constexpr int64_t int8Level = 4;
  Tensor weights = operands.compressed(node, node.integer("accuracy_level", 0) == int8Level);
  weights = weights ? node.slice(weights, 1, 0, depth) : operands.dequantized(node, depth);
  Tensor y = TRY(node.matmul(node.input(0), node.transpose(weights, {1, 0})));
  return plus(node, y, node.input(5));
}

/// What the 16 codes of bitsandbytes' FP4 and NF4 stand for, in a block whose largest weight is 1.
constexpr float bnb4Levels[2][16] = {{0, 1 / 192.F, 2 / 3.F, 1, 1 / 3.F, 0.5F, 1 / 6.F, 0.25F, -0.F,
                                      -1 / 192.F, -2 / 3.F, -1, -1 / 3.F, -0.5F, -1 / 6.F, -0.25F},
                                     {-1, -0.696192801F, -0.525073051F, -0.394917488F,
                                      -0.284441382F, -0.18477343F, -0.0910500363F, 0, 0.0795802996F,
                                      0.160930201F, 0.246112302F, 0.337915242F, 0.440709829F,
                                      0.562617004F, 0.722956836F, 1}};

/// The levels are not evenly spaced, as those of a compressed constant are.
Expected<Results> matMulBnb4(Node &node) {
  int64_t depth = TRY(node.requiredSize("K"));
  int64_t columns = TRY(node.requiredSize("N"));
  int64_t block = TRY(node.requiredSize("block_size"));
  TRY(node.require("quant_type"));
  const auto &levels = bnb4Levels[node.flag("quant_type") ? 1 : 0];
  TRY(checkShape({columns, depth}));
  int64_t count = columns * depth;
  HostTensor codes = storedElements(TRY(perColumn(node, 1, 1, ceilDiv(count, 2))));
  HostTensor scales = storedElements(TRY(perColumn(node, 2, 1, ceilDiv(count, block))));
  if (!codes || !scales || node.input(1).dtype != DType::UInt8)
    return makeError("it needs uint8 weights and their scales, both stored in the model");

  std::string bytes(count * sizeof(float), 0);
  const uint8_t *pairs = codes.values<uint8_t>().data();
  const float *largest = scales.values<float>().data();
  for (int64_t at = 0; at < count; ++at) {
    // The first code of a byte is in its high bits.
    float weight = levels[codeAt(pairs, at ^ 1, 4)] * largest[at / block];
    std::memcpy(&bytes[at * sizeof(float)], &weight, sizeof(float));
  }
  Tensor weights =
      TRY(node.constant({DType::Float, {columns, depth}, Bytes::own(std::move(bytes))}));
  weights.dtype = node.input(0).dtype;
  return node.matmul(node.input(0),
                     node.flag("transB", true) ? node.transpose(weights, {1, 0}) : weights);
}

Expected<Results> gatherBlockQuantized(Node &node) {
  Tensor codes = node.input(0);
  TRY(expectRankAtLeast(codes, "the data", 1));
  if (codes.isBounded() || node.input(2).isBounded() || node.input(3).isBounded())
    return makeError("the data, its scales and its zero points must have fixed sizes");
  int64_t axis = TRY(node.axis("gather_axis", 0, codes.rank()));
  int64_t blockAxis = TRY(node.axis("quantize_axis", 1, codes.rank()));
  int64_t block = TRY(node.size("block_size", 128, 1));
  bool isPacked = codes.dtype == DType::UInt8;
  int64_t bits = isPacked ? TRY(bitsAttribute(node)) : 8;

  Shape shape(codes.shape());
  shape.back() *= 8 / bits;
  TRY(checkShape(shape));
  Shape blocks = shape;
  blocks[blockAxis] = ceilDiv(shape[blockAxis], block);
  Shape packedBlocks = blocks;
  packedBlocks.back() = ceilDiv(blocks.back() * bits, 8);
  Quantization how{node.input(2), node.input(3)};
  TRY(expectShape(how.scale, "the scales", blocks));
  TRY(expectShape(how.zeroPoint, "the zero points", packedBlocks));
  if (isPacked) {
    codes = unpack(node, codes, shape, bits);
    how.zeroPoint =
        how.zeroPoint ? unpack(node, how.zeroPoint, blocks, bits) : middleCode(node, bits);
  }
  Tensor table = dequantizeBlocks(node, codes, how, blockAxis, block);
  return gatherAtRunTime(node, table, axis, node.input(1));
}

constexpr Operator operators[] = {
    {"com.microsoft.GatherBlockQuantized", 1, "Iif|I", "bits block_size gather_axis quantize_axis",
     gatherBlockQuantized, "Only the indices may vary in size"},
    {"com.microsoft.MatMulBnb4", 1, "FiF", "K N block_size quant_type training_mode transB",
     matMulBnb4, "Stored weights, which the bundle holds as floats"},
    {"com.microsoft.MatMulNBits", 1, "FiF|niF",
     "K N accuracy_level bits block_size weight_prepacked", matMulNBits,
     "No `g_idx` or `weight_prepacked`"},
};

} // namespace

ArrayRef<Operator> blockQuantizedOperators() { return operators; }

} // namespace castnn::onnx
