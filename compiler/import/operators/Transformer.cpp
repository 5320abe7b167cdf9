// The fused operators that ONNX Runtime's transformer optimiser writes.
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Gather.h"
#include "compiler/import/operators/Heads.h"
#include "compiler/import/operators/Normalization.h"
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/Slicing.h"
#include "compiler/import/operators/Softmax.h"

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
  if (node.wants(1) || node.wants(2))
    return makeError("the mean and the inverse deviation, which serve training, are not supported");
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
  return Results{Datum(y), Datum(), Datum(), Datum(sum)};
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

/// Which keys count, as bools that broadcast to the scores. A vector holds where each sequence
/// ends, and then perhaps where each starts; any other mask is positive at the keys that count.
Expected<Tensor> visibleKeys(Node &node, const Tensor &mask, const Sizes &scores) {
  if (mask.rank() == 2 || mask.rank() == 3) {
    Tensor flags = node.map(DType::Bool, mask, [](Val flag) { return flag > 0; });
    flags = node.unsqueeze(mask.rank() == 2 ? node.unsqueeze(flags, 1) : flags, 1);
    return node.broadcastTo(flags, scores);
  }
  SizeExpr batch = scores[0].expr();
  SizeExpr count = mask.rank() == 1 ? mask.size(0).expr() : -1;
  SizeExpr hasOnlyEnds = isEqual(count, batch);
  SizeExpr suits = max(hasOnlyEnds, isEqual(count, batch * 2));
  if (suits.max() == 0)
    return makeError("a mask of {0} is not supported for a batch of {1}", mask.str(),
                     batch.range().str());
  node.requireMargin(suits - 1, "the mask must hold one or two positions for each sequence");
  // ONNX Runtime takes an end past the last key, but none below 0.
  Tensor limits = TRY(checkedLengths(node, mask, "a position in the mask", INT32_MAX));
  return node.map(DType::Bool, {scores[0], 1, 1, scores[3]}, [&](ElementBuilder &b) {
    auto limitAt = [&](const Index &place) {
      return limits.read(b, b.min(place, b.size(max(count - 1, 0))));
    };
    Val key = toInt64(b, b.index(3));
    Val visible = key < limitAt(b.index(0));
    if (hasOnlyEnds.min() == 1)
      return visible;
    Val hasStarted = key >= limitAt(b.index(0) + b.size(batch));
    return visible & (hasStarted | b.less(0, b.size(hasOnlyEnds)));
  });
}

/// Both `mask` and `bias` may be null.
Expected<Tensor> attend(Node &node, const Heads &heads, const Tensor &mask, const Tensor &bias,
                        const Size &past) {
  Tensor scores = TRY(plus(node, TRY(heads.scores(node)), bias));
  Tensor visible = mask ? TRY(visibleKeys(node, mask, heads.scoreSizes())) : Tensor();
  KeyPositions keys(node, scores.dim(3));
  Tensor masked = node.map(scores.dtype, scores.sizes(), [&](ElementBuilder &b) {
    Val score = scores.read(b);
    if (visible) {
      Val penalty = score.like(node.real("mask_filter_value", -10000));
      score = score + select(visible.read(b), score.like(0), penalty);
    }
    if (!node.flag("unidirectional"))
      return score;
    Val isSeen = keys.isCausal(b, past);
    // ONNX Runtime hides nothing from the last query, even where keys lie past it.
    if (SizeExpr queries = scores.size(2).expr();
        (scores.size(3).expr() - past.expr() - queries).max() > 0)
      isSeen = isSeen | b.less(b.size(queries) - 2, b.index(2));
    return hideUnless(isSeen, score);
  });
  return mergeHeads(node, TRY(heads.mix(node, softmax(node, masked))));
}

Expected<Heads> headsOf(Node &node, ArrayRef<Tensor> packed) {
  int64_t count = TRY(node.requiredSize("num_heads"));
  return Heads{TRY(splitHeads(node, packed[0], count)), TRY(splitHeads(node, packed[1], count)),
               TRY(splitHeads(node, packed[2], count))};
}

Expected<Results> attention(Node &node) {
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer"))
    return makeError("'do_rotary' and 'past_present_share_buffer' are not supported");
  TRY(expectRank(node.input(0), "the input", 3));
  TRY(expectRank(node.input(1), "the weights", 2));
  Tensor all = TRY(plus(node, TRY(node.matmul(node.input(0), node.input(1))), node.input(2)));
  Shape widths = node.has("qkv_hidden_sizes") ? TRY(node.sizes("qkv_hidden_sizes", 3, 1))
                                              : Shape(3, all.dim(2) / 3);
  Heads heads = TRY(headsOf(node, TRY(splitAxis(node, all, 2, widths))));
  TRY(heads.conform(node));
  Tensor past = node.input(4);
  if (past) {
    if (past.rank() != 5 || past.size(0) != 2)
      return makeError("the past {0} must be keys and values, stacked", past.str());
    TRY(heads.prepend(node, node.pick(past, 0, 0), node.pick(past, 0, 1)));
  }
  Results results = TRY(attend(node, heads, node.input(3), node.input(5), past ? past.size(3) : 0));
  if (node.wants(1))
    results.push_back(
        TRY(node.concat({node.unsqueeze(heads.key, 0), node.unsqueeze(heads.value, 0)}, 0)));
  return results;
}

Expected<Results> multiHeadAttention(Node &node) {
  Tensors packed = {node.input(0), node.input(1), node.input(2)};
  Shape widths;
  for (const Tensor &x : packed) {
    TRY(expectRank(x, "each of the query, key and value", 3));
    widths.push_back(x.dim(2));
  }
  if (Tensor bias = node.input(3)) {
    TRY(expectRank(bias, "the bias", 1));
    Tensors parts = TRY(splitAxis(node, bias, 0, widths));
    for (auto [x, part] : llvm::zip_equal(packed, parts))
      x = TRY(plus(node, x, part));
  }
  Heads heads = TRY(headsOf(node, packed));
  TRY(heads.prepend(node, node.input(6), node.input(7)));
  Size past = node.input(6) ? node.input(6).size(2) : 0;
  return Tensors{TRY(attend(node, heads, node.input(4), node.input(5), past)), heads.key,
                 heads.value};
}

constexpr Operator operators[] = {
    {"com.microsoft.Attention", 1, "FF|FiFFi",
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional",
     attention, "No rotary embedding, shared buffer or 4-D mask"},
    {"com.microsoft.BiasGelu", 1, "FF", "", biased<gelu>},
    {"com.microsoft.EmbedLayerNormalization", 1, "|iiFFFFFii", "epsilon mask_index_type",
     embedLayerNormalization},
    {"com.microsoft.FastGelu", 1, "F|F", "", biased<geluTanh>},
    {"com.microsoft.Gelu", 1, "F", "", unary<gelu>},
    {"com.microsoft.MultiHeadAttention", 1, "FFF|FiFFF",
     "mask_filter_value num_heads scale unidirectional", multiHeadAttention,
     "Separate 3-D query, key and value"},
    {"com.microsoft.QuickGelu", 1, "F", "alpha", quickGelu},
    {"com.microsoft.SkipLayerNormalization", 1, "FFF|FF", "epsilon", skipNormalization<true>,
     "No mean or inverse deviation as outputs"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, "FFF|F", "epsilon",
     skipNormalization<false>, "No mean or inverse deviation as outputs"},
};

} // namespace

ArrayRef<Operator> transformerOperators() { return operators; }

} // namespace castnn::onnx
