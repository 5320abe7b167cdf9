// Attention with a softmax, and rotary position embedding.
#include "compiler/import/operators/Gather.h"
#include "compiler/import/operators/Heads.h"
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/Softmax.h"

#include <cmath>

namespace castnn::onnx {
namespace {

/// `mask` for all the `keys`, where one of the two lengths varies. It hides those past its end,
/// unless it has one element for all.
Tensor extendMask(Node &node, Tensor mask, const Size &keys) {
  Size length = mask.size(-1);
  node.requireMargin(max(keys.expr(), 1) - length.expr(), "the mask is longer than the keys");
  while (mask.rank() < 4)
    mask = node.unsqueeze(mask, 0);
  KeyPositions positions(node, keys.bound);
  return node.map(mask.dtype, mask.sizes().slice(0, 3) + Sizes{keys}, [&](ElementBuilder &b) {
    Val hidden =
        mask.dtype == DType::Bool ? b.boolean(false) : b.floating(-HUGE_VAL, mask.elementType());
    Val own = mask.read(b, b.indices(), hidden);
    own = select(positions.isBefore(b, length.read(b)), own, hidden);
    if (!length.expr().range().contains(1))
      return own;
    Val common = mask.read(b, replaced(b.indices(), 3, 0));
    return select(length.read(b) == 1, common, own);
  });
}

/// `mask` with the `sizes` of the scores, except that a static one may end before the keys do.
Expected<Tensor> broadcastMask(Node &node, const Tensor &mask, Sizes sizes) {
  if (mask.rank() == 0 || mask.rank() > 4 || mask.size(-1) == 1 || mask.size(-1) == sizes.back())
    return node.broadcastTo(mask, sizes);
  if (mask.size(-1).extent || sizes.back().extent)
    return node.broadcastTo(extendMask(node, mask, sizes.back()), sizes);
  if (mask.dim(-1) > 1)
    sizes.back() = std::min(mask.dim(-1), sizes.back().bound);
  return node.broadcastTo(mask, sizes);
}

/// Applies Attention's mask, its causal rule and its lengths.
Expected<Tensor> maskScores(Node &node, const Tensor &scores) {
  Tensor mask = node.input(3);
  Tensor past = node.input(4);
  Tensor lengths = node.input(6);
  bool causal = node.flag("is_causal");
  if (!mask && !lengths && !causal)
    return scores;
  lengths = TRY(node.conform(lengths, "the lengths", {scores.size(0)}));
  lengths = TRY(checkedLengths(node, lengths, "a length in 'nonpad_kv_seqlen'", scores.size(3)));
  if (mask)
    mask = TRY(broadcastMask(node, mask.dtype == DType::Bool ? mask : node.cast(mask, scores.dtype),
                             scores.sizes()));
  KeyPositions keys(node, scores.dim(3));
  return node.map(scores.dtype, scores.sizes(), [&](ElementBuilder &b) {
    Val score = scores.read(b);
    if (mask && mask.dtype == DType::Bool)
      score = hideUnless(mask.read(b, b.indices(), b.boolean(false)), score);
    else if (mask)
      score = score + mask.read(b, b.indices(), score.like(-HUGE_VAL));
    if (causal && (past || !lengths))
      score = hideUnless(keys.isCausal(b, past ? past.size(2) : 0), score);
    if (!lengths)
      return score;
    Val end = lengths.read(b, b.index(0));
    // In a cache that is kept outside the operator, the queries are the last keys that count.
    if (causal && !past)
      end = end - toInt64(b, scores.size(2).index(b) - 1 - b.index(2));
    return hideUnless(keys.isBefore(b, end), score);
  });
}

/// Whether each query has a key that is not hidden, as bools that broadcast to the scores. Null if
/// all have. It looks at the mask alone, so that the scores need not be stored.
Expected<Tensor> queriesWithKeys(Node &node, const Tensor &scores) {
  Tensor mask = node.input(3);
  if (!mask && !node.input(6))
    return Tensor();
  auto maskVaries = [&](int64_t axis) {
    return mask && mask.rank() >= -axis && mask.size(axis) != 1;
  };
  Sizes sizes = scores.sizes();
  if (!maskVaries(-3))
    sizes[1] = 1;
  if (!maskVaries(-2) && !node.flag("is_causal"))
    sizes[2] = 1;
  Tensor penalties = TRY(maskScores(node, node.fill(scores.dtype, sizes, 0)));
  Tensor mildest = node.reduceAxes(penalties, 3, true, graph::Combiner::Max);
  return node.map(DType::Bool, mildest, [](Val penalty) { return penalty != -HUGE_VAL; });
}

/// `x` with zeros for each query that has no key, where the softmax gives NaN.
Tensor zeroUnless(Node &node, const Tensor &hasKey, const Tensor &x) {
  if (!hasKey)
    return x;
  return node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val element = x.read(b);
    return select(hasKey.read(b), element, element.like(0));
  });
}

Expected<Results> attention(Node &node) {
  Heads heads{node.input(0), node.input(1), node.input(2)};
  bool isPacked = heads.query.rank() == 3;
  if (isPacked) {
    int64_t shared = TRY(node.requiredSize("kv_num_heads"));
    heads = {TRY(splitHeads(node, heads.query, TRY(node.requiredSize("q_num_heads")))),
             TRY(splitHeads(node, heads.key, shared)), TRY(splitHeads(node, heads.value, shared))};
  }
  TRY(heads.prepend(node, node.input(4), node.input(5)));

  Tensor scores = TRY(heads.scores(node));
  Tensor capped = scores;
  if (double cap = node.real("softcap", 0); cap > 0)
    capped = node.map(scores.dtype, scores, [&](Val score) { return tanh(score / cap) * cap; });
  Tensor masked = TRY(maskScores(node, capped));
  Tensor weights = softmax(node, masked);
  Tensor hasKey = TRY(queriesWithKeys(node, scores));
  Tensor y = zeroUnless(node, hasKey, TRY(heads.mix(node, weights)));

  Tensors stages = {scores, capped, masked, zeroUnless(node, hasKey, weights)};
  int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    return makeError("'qk_matmul_output_mode' must be between 0 and 3");
  return Tensors{isPacked ? mergeHeads(node, y) : y, heads.key, heads.value, stages[stage]};
}

/// Passes `x` through the subgraph called `name`, if the node has one.
Expected<Tensor> modify(Node &node, StringRef name, const Tensor &x) {
  if (!node.has(name))
    return x;
  Results results = TRY(node.inlineGraph(*TRY(node.subgraph(name)), Datum(x)));
  const Tensor *y = results.size() == 1 ? std::get_if<Tensor>(results.data()) : nullptr;
  if (!y || y->dtype != x.dtype || y->sizes() != x.sizes())
    return makeError("'{0}' must give one {1}", name, x.str());
  return *y;
}

Expected<Results> flexAttention(Node &node) {
  Heads heads{node.input(0), node.input(1), node.input(2)};
  TRY(heads.conform(node));
  DType dtype = heads.query.dtype;
  DType precision =
      TRY(node.dtype("softmax_precision", dtype == DType::Double ? dtype : DType::Float));
  if (!isFloat(precision))
    return makeError("'softmax_precision' must be a floating-point type");
  Tensor scores = TRY(modify(node, "score_mod", node.cast(TRY(heads.scores(node)), precision)));
  Tensor weights = TRY(modify(node, "prob_mod", softmax(node, scores)));
  return node.cast(TRY(heads.mix(node, weights)), dtype);
}

/// The cosines or sines as batch x length x pairs.
Expected<Tensor> anglesOf(Node &node, const Tensor &cache, const Sizes &sizes) {
  if (!node.input(3))
    return node.broadcastTo(cache, sizes);
  return lookUpRows(node, cache, "a cache", node.input(3), sizes);
}

Expected<Results> rotaryEmbedding(Node &node) {
  Tensor x = node.input(0);
  bool isPacked = x.rank() == 3;
  if (isPacked)
    x = TRY(splitHeads(node, x, TRY(node.requiredSize("num_heads"))));
  TRY(expectRank(x, "the input", 4));
  if (x.size(3).extent)
    return makeError("the heads of {0} need a fixed size", node.input(0).str());
  int64_t width = TRY(node.size("rotary_embedding_dim", 0, 0));
  width = width == 0 ? x.dim(3) : width;
  if (width % 2 != 0 || width > x.dim(3))
    return makeError("cannot rotate {0} of a head's {1} elements in pairs", width, x.dim(3));
  Sizes angles = {x.size(0), x.size(2), width / 2};
  Tensor cosines = TRY(anglesOf(node, node.input(1), angles));
  Tensor sines = TRY(anglesOf(node, node.input(2), angles));

  // The last axis becomes two: the number of a pair, and the side within it.
  bool interleaved = node.flag("interleaved");
  int64_t sideAxis = interleaved ? 4 : 3;
  Tensor turning = node.slice(x, 3, 0, width);
  Sizes sizes = x.sizes().slice(0, 3) + (interleaved ? Sizes{width / 2, 2} : Sizes{2, width / 2});
  Tensor pairs = node.reshape(turning, sizes);
  Tensor signs = node.floatConstant(x.dtype, 2, {-1, 1});
  Tensor turned = node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    const Index &side = b.index(sideAxis);
    Indices angle = {b.index(0), b.index(2), b.index(interleaved ? 3 : 4)};
    Val other = pairs.read(b, replaced(b.indices(), sideAxis, Index(1) - side));
    Val cross = other * sines.read(b, angle) * signs.read(b, side);
    return pairs.read(b) * cosines.read(b, angle) + cross;
  });
  Tensor rest = node.slice(x, 3, width, x.dim(3) - width);
  Tensor y = TRY(node.concat({node.reshape(turned, turning.sizes()), rest}, 3));
  return isPacked ? mergeHeads(node, y) : y;
}

constexpr Operator operators[] = {
    {"Attention", 23, "FFf|tFfi",
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
     attention, "Grouped heads must be fixed in number"},
    {"RotaryEmbedding", 23, "FFF|i", "interleaved num_heads rotary_embedding_dim", rotaryEmbedding,
     "A fixed head size"},
    {"ai.onnx.preview.FlexAttention", 1, "FFF", "prob_mod scale score_mod softmax_precision",
     flexAttention},
};

} // namespace

ArrayRef<Operator> attentionOperators() { return operators; }

} // namespace castnn::onnx
