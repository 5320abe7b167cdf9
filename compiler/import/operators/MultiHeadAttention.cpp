// ONNX Runtime's Attention, QAttention and MultiHeadAttention.
#include "compiler/import/operators/AttentionRule.h"
#include "compiler/import/operators/Delegation.h"
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/KeyBuffers.h"
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/Rotary.h"
#include "compiler/import/operators/Slicing.h"
#include "compiler/import/tensors/Caches.h"

namespace castnn::onnx {
namespace {

/// Which keys count, by a vector that holds where each sequence ends, and then perhaps where each
/// starts. In its longest form, offsets follow that say nothing more.
Expected<Tensor> keysWithinLimits(Node &node, const Tensor &mask, const Sizes &scores) {
  SizeExpr batch = scores[0].expr();
  SizeExpr count = mask.rank() == 1 ? mask.size(0).expr() : -1;
  SizeExpr hasStarts = isEqual(count, batch * 2);
  SizeExpr suits = max(max(isEqual(count, batch), hasStarts), isEqual(count, batch * 3 + 2));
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
    Val counts = key < limitAt(b.index(0));
    if (hasStarts.max() == 0)
      return counts;
    Val hasStarted = key >= limitAt(b.index(0) + b.size(batch));
    return counts & (hasStarted | b.less(b.size(hasStarts), 1));
  });
}

/// The queries, the keys and the values of one node, with those of earlier steps.
struct Step {
  /// With a `length`, the pasts are buffers of which so much is in use, and the presents are too.
  Error append(Node &node, const Tensor &pastKey, const Tensor &pastValue, const Tensor &length);
  /// The part of a mask or a bias that is for the keys, where it may be for the whole buffer.
  Tensor forKeys(Node &node, const Tensor &x) const;
  /// What a key's padding adds to its scores.
  Expected<Tensor> penalties(Node &node, Tensor mask) const;
  /// Both `mask` and `bias` may be null.
  Expected<AttentionRule> rule(Node &node, const Tensor &mask, const Tensor &bias) const;

  Heads heads;
  Tensor presentKey;
  Tensor presentValue;
  /// How many keys precede the first query.
  Size past;
};

Error Step::append(Node &node, const Tensor &pastKey, const Tensor &pastValue,
                   const Tensor &length) {
  bool isBuffer = length && pastKey && pastValue;
  SizeExpr used;
  if (isBuffer)
    used = TRY(node.computeInteger(
        [&](ElementBuilder &b) { return castElement(length.read(b), DType::Int64); },
        {0, maxElements}));
  if (isBuffer && isCache(pastKey, 2)) {
    node.requireEqual(used, pastKey.size(2).expr(), "the past's length is not that of the cache");
    isBuffer = false;
  }
  if (!isBuffer) {
    TRY(heads.prepend(node, pastKey, pastValue));
    presentKey = heads.key;
    presentValue = heads.value;
    past = pastKey ? pastKey.size(2) : 0;
    return Error::success();
  }
  TRY(heads.conform(node));
  TRY(expectRank(pastKey, "the past keys", 4));
  Size capacity = pastKey.size(2);
  SizeExpr added = heads.key.size(2).expr();
  node.requireMargin(capacity.expr() - used - added, "the past has no room for the new keys");
  past = node.sizeOf(min(used, capacity.expr() - added));
  Size total = node.sizeOf(min(used + added, capacity.expr()));
  auto store = [&](const Tensor &buffer, const Tensor &rows) -> Expected<Tensor> {
    Sizes sizes = rows.sizes();
    sizes[2] = capacity;
    return scatterRows(node, TRY(node.conform(buffer, "the past", sizes)), 2, rows,
                       [&](ElementBuilder &b) { return b.index(2) + past.index(b); });
  };
  presentKey = TRY(store(pastKey, heads.key));
  presentValue = TRY(store(pastValue, heads.value));
  heads.key = node.slice(presentKey, 2, 0, total);
  heads.value = node.slice(presentValue, 2, 0, total);
  return Error::success();
}

Tensor Step::forKeys(Node &node, const Tensor &x) const {
  if (x.rank() == 0 || x.size(-1) != presentKey.size(2))
    return x;
  return node.slice(x, x.rank() - 1, 0, heads.key.size(2));
}

Expected<Tensor> Step::penalties(Node &node, Tensor mask) const {
  Sizes scores = heads.scoreSizes();
  if (mask.rank() == 4) {
    // A row and a column for each position that the model can have.
    SizeExpr spareRows = mask.size(2).expr() - past.expr() - scores[2].expr();
    SizeExpr spare = min(spareRows, mask.size(3).expr() - scores[3].expr());
    if (spare.max() < 0 || mask.dim(2) < scores[2].bound || mask.dim(3) < scores[3].bound)
      return makeError("the mask {0} does not cover all queries and keys", mask.str());
    node.requireMargin(spare, "the mask does not cover all queries and keys");
    mask = node.slice(sliceFrom(node, mask, 2, past.expr(), scores[2]), 3, 0, scores[3]);
  } else if (mask.rank() == 2 || mask.rank() == 3) {
    mask = forKeys(node, node.unsqueeze(mask.rank() == 2 ? node.unsqueeze(mask, 1) : mask, 1));
  } else {
    mask = TRY(keysWithinLimits(node, mask, scores));
  }
  Tensor added = node.map(heads.query.dtype, mask, [&](Val flag) {
    Val zero = flag.builder().floating(0, heads.query.elementType());
    Val counts = mask.dtype == DType::Bool ? flag : flag > 0;
    return select(counts, zero, zero.like(node.real("mask_filter_value", -10000)));
  });
  return alignToScores(node, added, scores);
}

Expected<AttentionRule> Step::rule(Node &node, const Tensor &mask, const Tensor &bias) const {
  AttentionRule result;
  if (bias)
    result.addends.push_back(TRY(alignToScores(node, forKeys(node, bias), heads.scoreSizes())));
  // Padding only lowers a score, so that a sequence which is all padding still has weights.
  if (mask)
    result.addends.push_back(TRY(penalties(node, mask)));
  if (node.flag("unidirectional"))
    result.visible = visibleKeys(node, heads, [&](ElementBuilder &b) {
      Val end = toInt64(b, b.index(1) + past.index(b) + 1);
      // ONNX Runtime hides nothing from the last query, even where keys lie past it.
      Val isLast = b.less(heads.query.size(2).index(b) - 2, b.index(1));
      return KeyRange{end.like(0), select(isLast, heads.key.size(2).read(b), end)};
    });
  return result;
}

Expected<Heads> headsOf(Node &node, ArrayRef<Tensor> packed) {
  int64_t count = TRY(node.requiredSize("num_heads"));
  return Heads{TRY(splitHeads(node, packed[0], count)), TRY(splitHeads(node, packed[1], count)),
               TRY(splitHeads(node, packed[2], count))};
}

/// Turns the queries and the keys as GPT-NeoX does, from the position `first` on.
Error rotate(Node &node, Heads &heads, function_ref<Val(ElementBuilder &)> first) {
  constexpr double base = 10000;
  int64_t pairs = TRY(rotatedPairs(node, heads.query));
  DType dtype = heads.query.dtype;
  auto table = [&](StringRef function) {
    return node.map(dtype, {heads.query.size(0), heads.query.size(2), pairs},
                    [&](ElementBuilder &b) {
                      Val position = first(b);
                      position = convert(position + toInt64(b, b.index(1)), node.typeOf(dtype));
                      Val pair = convert(toInt64(b, b.index(2)), node.typeOf(dtype));
                      return mathOp(function, position / pow(base, pair / pairs));
                    });
  };
  Rotation rotation{table("cos"), table("sin"), false};
  heads.query = TRY(rotation.apply(node, heads.query));
  heads.key = TRY(rotation.apply(node, heads.key));
  return Error::success();
}

/// `all` holds the queries, the keys and the values side by side. The other tensors may be null.
Expected<Results> attendToProjections(Node &node, const Tensor &all, const Tensor &mask,
                                      const Tensor &past, const Tensor &bias, Tensor length) {
  Shape widths = node.has("qkv_hidden_sizes") ? TRY(node.sizes("qkv_hidden_sizes", 3, 1))
                                              : Shape(3, all.dim(2) / 3);
  Step step{TRY(headsOf(node, TRY(splitAxis(node, all, 2, widths))))};
  if (past && (past.rank() != 5 || past.size(0) != 2))
    return makeError("the past {0} must be keys and values, stacked", past.str());
  if (!past || !node.flag("past_present_share_buffer"))
    length = {};
  else if (!length)
    return makeError("'past_present_share_buffer' needs the past's length");
  if (node.flag("do_rotary"))
    TRY(rotate(node, step.heads, [&](ElementBuilder &b) {
      return length ? castElement(length.read(b, {}), DType::Int64)
                    : (past ? past.size(3) : 0).read(b);
    }));
  TRY(step.append(node, past ? node.pick(past, 0, 0) : past, past ? node.pick(past, 0, 1) : past,
                  length));
  AttentionRule rule = TRY(step.rule(node, mask, bias));
  Results results = mergeHeads(node, TRY(rule.attend(node, step.heads)));
  if (node.wants(1))
    results.push_back(TRY(node.concat(
        {node.unsqueeze(step.presentKey, 0), node.unsqueeze(step.presentValue, 0)}, 0)));
  return results;
}

Error checkProjection(const Node &node) {
  TRY(expectRank(node.input(0), "the input", 3));
  return expectRank(node.input(1), "the weights", 2);
}

Expected<Results> attention(Node &node) {
  TRY(checkProjection(node));
  Tensor all = TRY(plus(node, TRY(node.matmul(node.input(0), node.input(1))), node.input(2)));
  return attendToProjections(node, all, node.input(3), node.input(4), node.input(5),
                             TRY(node.scalar(6)));
}

Expected<Results> quantizedAttention(Node &node) {
  TRY(checkProjection(node));
  Tensors operands;
  for (size_t index : {0, 1, 3, 4, 6, 7, 2})
    operands.push_back(node.input(index));
  Tensor all = TRY(resultAs(node, "com.microsoft.MatMulIntegerToFloat", operands));
  return attendToProjections(node, all, node.input(5), node.input(8), {}, {});
}

/// The `count` sets of heads that lie side by side in `x`.
Expected<Tensors> unpack(Node &node, const Tensor &x, int64_t count) {
  if (x.rank() != 5 || x.size(2) != TRY(node.requiredSize("num_heads")) || x.size(3) != count)
    return makeError("{0} must be batch x length x heads x {1} x size", x.str(), count);
  Tensors parts;
  for (int64_t part = 0; part < count; ++part)
    parts.push_back(node.moveAxis(node.pick(x, 3, part), 1, 2));
  return parts;
}

Expected<Heads> givenHeads(Node &node) {
  Tensor key = node.input(1);
  Tensor value = node.input(2);
  if (!key) {
    if (value)
      return makeError("values need keys");
    Tensors parts = TRY(unpack(node, node.input(0), 3));
    return Heads{parts[0], parts[1], parts[2]};
  }
  if (value && key.rank() != 4)
    return headsOf(node, node.inputs());
  int64_t count = TRY(node.requiredSize("num_heads"));
  Tensors rest = value ? Tensors{key, value} : TRY(unpack(node, key, 2));
  if (rest[0].size(1) != count)
    return makeError("the keys {0} must have {1} heads", key.str(), count);
  return Heads{TRY(splitHeads(node, node.input(0), count)), rest[0], rest[1]};
}

/// Keys and values that come as heads are an earlier step's, and have their bias already.
Error addBias(Node &node, Heads &heads, const Tensor &bias) {
  TRY(expectRank(bias, "the bias", 1));
  std::array all = {&heads.query, &heads.key, &heads.value};
  Shape widths(llvm::map_range(all, [](Tensor *x) { return x->dim(1) * x->dim(3); }));
  Tensors parts = TRY(splitAxis(node, bias, 0, widths));
  bool isQueryOnly = node.input(1) && node.input(1).rank() == 4;
  for (auto [x, part] : llvm::zip(ArrayRef(all).take_front(isQueryOnly ? 1 : 3), parts))
    *x = TRY(plus(node, *x, node.reshape(part, {x->dim(1), 1, x->dim(3)})));
  return Error::success();
}

Expected<Results> multiHeadAttention(Node &node) {
  if (node.input(9))
    return makeError("'cache_indirection', which serves beam search, is not supported");
  Step step{TRY(givenHeads(node))};
  TRY(step.heads.conform(node));
  if (node.input(3))
    TRY(addBias(node, step.heads, node.input(3)));
  TRY(step.append(node, node.input(6), node.input(7), TRY(node.scalar(8))));
  AttentionRule rule = TRY(step.rule(node, node.input(4), node.input(5)));
  Tensor y = mergeHeads(node, TRY(rule.attend(node, step.heads, node.wants(3))));
  Results results = Tensors{y, step.presentKey, step.presentValue};
  if (node.wants(3))
    results.push_back(
        TRY(rule.maskedScores(node, step.heads, std::numeric_limits<float>::lowest())));
  return results;
}

constexpr Operator operators[] = {
    {"com.microsoft.Attention", 1, "FF|FiFFi",
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional",
     attention},
    {"com.microsoft.MultiHeadAttention", 1, "F|FFFiFFFii",
     "mask_filter_value num_heads scale unidirectional", multiHeadAttention,
     "No `cache_indirection`"},
    {"com.microsoft.QAttention", 1, "IKFFF|iIKF",
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
     quantizedAttention},
};

} // namespace

ArrayRef<Operator> multiHeadAttentionOperators() { return operators; }

} // namespace castnn::onnx
