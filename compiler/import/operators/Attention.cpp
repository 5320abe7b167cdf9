// ONNX's attention operators with a softmax.
#include "compiler/import/operators/AttentionRule.h"
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/Softmax.h"

namespace castnn::onnx {
namespace {

/// `mask` for all the `keys`, where one of the two lengths varies. Those past its end are `hidden`,
/// unless it has one element for all.
Tensor extendMask(Node &node, Tensor mask, const Size &keys, double hidden) {
  Size length = mask.size(-1);
  node.requireMargin(max(keys.expr(), 1) - length.expr(), "the mask is longer than the keys");
  while (mask.rank() < 4)
    mask = node.unsqueeze(mask, 0);
  KeyPositions positions(node, keys.bound);
  return node.map(mask.dtype, mask.sizes().slice(0, 3) + Sizes{keys}, [&](ElementBuilder &b) {
    Val padding = b.floating(hidden, mask.elementType());
    Val own = mask.read(b, b.indices(), padding);
    own = select(positions.isBefore(b, b.index(3), length.read(b)), own, padding);
    if (!length.expr().range().contains(1))
      return own;
    Val common = mask.read(b, replaced(b.indices(), 3, 0));
    return select(length.read(b) == 1, common, own);
  });
}

/// `mask` aligned to the scores, except that a static one may end before the keys do.
Expected<Tensor> alignMask(Node &node, const Tensor &mask, Sizes scores, double hidden) {
  if (mask.rank() == 0 || mask.rank() > 4 || mask.size(-1) == 1 || mask.size(-1) == scores.back())
    return alignToScores(node, mask, scores);
  if (mask.size(-1).extent || scores.back().extent)
    return alignToScores(node, extendMask(node, mask, scores.back(), hidden), scores);
  if (mask.dim(-1) > 1)
    scores.back() = std::min(mask.dim(-1), scores.back().bound);
  return alignToScores(node, mask, scores);
}

/// How many keys a query sees to one side of its own; nothing if there is no limit.
Expected<std::optional<int64_t>> windowSize(Node &node, StringRef name) {
  int64_t size = node.integer(name, -1);
  if (size < -1)
    return makeError("'{0}' must be at least 0, or -1 for no limit", name);
  return size < 0 || size >= maxElements ? std::nullopt : std::optional(size);
}

/// Attention's cap, its mask, its causal rule, its window and its lengths.
Expected<AttentionRule> ruleOf(Node &node, const Heads &heads) {
  AttentionRule rule{.cap = node.real("softcap", 0)};
  Sizes scores = heads.scoreSizes();
  if (Tensor mask = node.input(3); mask && mask.dtype == DType::Bool)
    rule.allowed = TRY(alignMask(node, node.cast(mask, DType::Float), scores, 0));
  else if (mask)
    rule.addends = {TRY(alignMask(node, node.cast(mask, heads.query.dtype), scores, -HUGE_VAL))};

  Tensor past = node.input(4);
  Tensor lengths = TRY(node.conform(node.input(6), "the lengths", {scores[0]}));
  lengths = TRY(checkedLengths(node, lengths, "a length in 'nonpad_kv_seqlen'", scores[3]));
  std::optional<int64_t> left = TRY(windowSize(node, "left_window_size"));
  std::optional<int64_t> right = TRY(windowSize(node, "right_window_size"));
  if (node.flag("is_causal"))
    right = 0;
  if (left || right || lengths)
    rule.visible = visibleKeys(node, heads, [&](ElementBuilder &b) {
      Val end = lengths ? lengths.read(b, b.index(0)) : scores[3].read(b);
      // In a cache that is kept outside the operator, the queries are the last keys that count.
      Val position = lengths && !past ? end - toInt64(b, scores[2].index(b) - b.index(1))
                                      : toInt64(b, b.index(1) + (past ? past.size(2).index(b) : 0));
      if (right)
        end = min(end, position + (*right + 1));
      return KeyRange{left ? max(min(position - *left, end), 0) : end.like(0), end};
    });
  return rule;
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

  int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3)
    return makeError("'qk_matmul_output_mode' must be between 0 and 3");
  AttentionRule rule = TRY(ruleOf(node, heads));
  bool mayHideAll = node.input(3) || node.input(6) || TRY(windowSize(node, "left_window_size"));
  Tensor hasKey = mayHideAll ? rule.queriesWithKeys(node, heads) : Tensor();
  Tensor y = zeroUnless(node, hasKey, TRY(rule.attend(node, heads, node.wants(3))));
  Results results = Tensors{isPacked ? mergeHeads(node, y) : y, heads.key, heads.value};
  if (!node.wants(3))
    return results;
  if (stage == 3)
    results.push_back(zeroUnless(node, hasKey, TRY(rule.weights(node, heads))));
  else if (stage == 2)
    results.push_back(TRY(rule.maskedScores(node, heads)));
  else
    results.push_back(TRY(stage == 1 ? rule.cappedScores(node, heads) : heads.scores(node)));
  return results;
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

constexpr Operator operators[] = {
    {"Attention", 23, "FFf|tFfi",
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
     attention},
    {"Attention", 25, "FFf|tFfi",
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
     "right_window_size scale softcap softmax_precision",
     attention, "Grouped heads must be fixed in number"},
    {"ai.onnx.preview.FlexAttention", 1, "FFF", "prob_mod scale score_mod softmax_precision",
     flexAttention},
};

} // namespace

ArrayRef<Operator> attentionOperators() { return operators; }

} // namespace castnn::onnx
