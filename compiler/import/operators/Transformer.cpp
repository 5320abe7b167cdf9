// The fused operators that ONNX Runtime's transformer optimiser writes, besides attention.
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Gather.h"
#include "compiler/import/operators/Normalization.h"

namespace castnn::onnx {
namespace {

/// The default `epsilon` of these operators.
constexpr double fusedEpsilon = 1e-12;

template <Val (*Function)(Val)>
Expected<Results> biased(Node &node) {
  return node.map(node.input(0).dtype, TRY(plus(node, node.input(0), node.input(1))), Function);
}

Expected<Results> quickGelu(Node &node) {
  return node.map(node.input(0).dtype, node.input(0),
                  [&](Val x) { return x * sigmoid(x * node.real("alpha", 1.702)); });
}

/// The centred form has one more operand, the shift, before the bias of the sum.
template <bool Centered>
Expected<Results> skipNormalization(Node &node) {
  TRY(expectRankAtLeast(node.input(0), "the input", 1));
  // Only the batch broadcasts, so a size that varies must not stretch where it is 1.
  for (const Tensor &operand : node.inputs())
    for (int64_t axis : {-1, -2})
      if (operand && std::min(operand.rank(), node.input(0).rank()) >= -axis &&
          operand.size(axis).extent)
        node.unify(operand.size(axis), node.input(0).size(axis));
  Tensor sum = TRY(plus(node, node.input(0), node.input(1)));
  sum = TRY(plus(node, sum, node.input(Centered ? 4 : 3)));
  Tensor y = TRY(normalize(node, sum, {sum.rank() - 1}, Centered, node.input(2),
                           Centered ? node.input(3) : Tensor(), fusedEpsilon));
  if (!node.wants(1) && !node.wants(2))
    return Results{Datum(y), Datum(), Datum(), Datum(sum)};
  Tensor wide = node.cast(sum, DType::Float);
  Moments moments = momentsOfRows(node, wide, {sum.rank() - 1}, Centered);
  Tensor factor = node.map(DType::Float, moments.variance, [&](Val variance) {
    return 1 / sqrt(variance + node.real("epsilon", fusedEpsilon));
  });
  return Tensors{y, Centered ? moments.mean : node.fill(DType::Float, factor.sizes(), 0), factor,
                 sum};
}

Expected<Results> embedLayerNormalization(Node &node) {
  Tensor ids = node.input(0);
  Tensor mask = node.input(7);
  if (!ids || !node.input(2) || !node.input(3) || !node.input(5) ||
      !node.input(1) != !node.input(4))
    return makeError("it needs ids, word and position embeddings and a scale, and segment ids "
                     "go with a segment embedding");
  TRY(expectRank(ids, "the ids", 2));
  TRY(expectRank(node.input(2), "an embedding", 2));
  mask = TRY(node.conform(mask, "the mask", ids.sizes()));
  Sizes sizes = ids.sizes() + Sizes{node.input(2).size(1)};
  TRY(checkShape(sizes.bounds()));
  Tensor positions = node.input(8);
  if (!positions && ids.size(1).extent && node.input(3).rank() == 2)
    node.requireMargin(node.input(3).size(0).expr() - ids.size(1).expr(),
                       "there are more ids than position embeddings");
  if (!positions)
    positions = node.map(DType::Int64, {ids.size(1)},
                         [](ElementBuilder &b) { return toInt64(b, b.index(0)); });

  auto embed = [&](size_t table, const Tensor &rows) {
    return lookUpRows(node, node.input(table), "an embedding", rows, sizes);
  };
  Tensor sum = TRY(embed(2, ids));
  sum = TRY(plus(node, sum, TRY(embed(3, positions))));
  if (node.input(1))
    sum = TRY(plus(node, sum, TRY(embed(4, node.input(1)))));
  Tensor y = TRY(normalize(node, sum, {2}, true, node.input(5), node.input(6), fusedEpsilon));
  Tensor lengths = node.fill(DType::Int32, {ids.size(0)}, 0);
  if (mask)
    lengths = node.reduce(
        DType::Int32, {ids.size(0)}, graph::Combiner::Sum, {ids.size(1)},
        [&](ElementBuilder &b) { return castElement(mask.read(b) == 1, DType::Int32); });
  return Tensors{y, lengths, sum};
}

constexpr Operator operators[] = {
    {"com.microsoft.BiasGelu", 1, "FF", "", biased<gelu>},
    {"com.microsoft.EmbedLayerNormalization", 1, "|iiFFFFFii", "epsilon mask_index_type",
     embedLayerNormalization},
    {"com.microsoft.FastGelu", 1, "F|F", "", biased<geluTanh>},
    {"com.microsoft.Gelu", 1, "F", "", unary<gelu>},
    {"com.microsoft.QuickGelu", 1, "F", "alpha", quickGelu},
    {"com.microsoft.SkipLayerNormalization", 1, "FFF|FF", "epsilon", skipNormalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, "FFF|F", "epsilon",
     skipNormalization<false>},
};

} // namespace

ArrayRef<Operator> transformerOperators() { return operators; }

} // namespace castnn::onnx
