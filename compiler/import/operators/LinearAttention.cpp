// The two parts of a linear-attention layer, each of which carries a state between runs.
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Heads.h"
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

/// For each key head, the state is a matrix of key size x value size. Its columns are independent,
/// so a task takes one through all steps: the domain is batch x key heads x value size.
class Recurrence {
public:
  static Expected<Recurrence> of(Node &node);

  void step(Node &node, ElementBuilder &b, const Index &time, const Buffer &out,
            const Buffer &state) const;

  Heads heads;

private:
  /// Null, or broadcast to the shape of the keys.
  Tensor decay;
  Tensor beta;
};

Expected<Recurrence> Recurrence::of(Node &node) {
  StringRef rule = TRY(node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"}));
  if (rule.contains("gated") == !node.input(4) || rule.contains("delta") == !node.input(5))
    return makeError("a gated rule, and no other, takes a decay; a delta rule, a beta");
  int64_t shared = TRY(node.requiredSize("kv_num_heads"));
  Recurrence result;
  result.heads = {TRY(splitHeads(node, node.input(0), TRY(node.requiredSize("q_num_heads")))),
                  TRY(splitHeads(node, node.input(1), shared)),
                  TRY(splitHeads(node, node.input(2), shared))};
  Heads &heads = result.heads;
  TRY(heads.conform(node));
  if (!node.unify(heads.query.size(2), heads.key.size(2)))
    return makeError("the queries and the keys differ in length");
  Sizes queries = heads.query.sizes();
  queries[2] = heads.key.size(2);
  heads.query = TRY(node.conform(heads.query, "the queries", queries));
  auto gate = [&](const Tensor &x) -> Expected<Tensor> {
    if (!x)
      return x;
    bool isCommon = x.rank() == 3 && x.size(2) == 1;
    return node.broadcastTo(TRY(splitHeads(node, x, isCommon ? 1 : shared)), heads.key.sizes());
  };
  result.decay = TRY(gate(node.input(4)));
  result.beta = TRY(gate(node.input(5)));
  return result;
}

void Recurrence::step(Node &node, ElementBuilder &b, const Index &time, const Buffer &out,
                      const Buffer &state) const {
  auto now = [&](const Index &last) { return Indices{b.index(0), b.index(1), time, last}; };
  auto cell = [&](const Index &row) { return inserted(b.indices(), 2, row); };
  LoopRange rows{"row", 0, heads.key.size(3).index(b)};
  auto columnTimes = [&](const Tensor &vectors, const Index &head) {
    return b.loop(rows, {b.integer(0, vectors.elementType())}, [&](auto &row, auto &sum) {
      Val factor = vectors.read(b, replaced(now(row), 1, head));
      return Vals{fma(state.load(b, cell(row)), factor, sum[0])};
    })[0];
  };

  if (decay)
    b.loop(rows, [&](const Index &row) {
      Val kept = exp(decay.read(b, now(row)));
      state.store(b, cell(row), state.load(b, cell(row)) * kept);
    });
  Val value = heads.value.read(b, now(b.index(2)));
  if (beta) {
    Val surprise = value - columnTimes(heads.key, b.index(1));
    value = surprise * beta.read(b, now(0));
  }
  b.loop(rows, [&](const Index &row) {
    Val key = heads.key.read(b, now(row));
    state.store(b, cell(row), fma(key, value, state.load(b, cell(row))));
  });
  int64_t group = heads.groupSize();
  b.loop({"head", 0, group}, [&](const Index &member) {
    Index head = b.index(1) * group + member;
    out.store(b, replaced(now(b.index(2)), 1, head),
              heads.scaled(node, b, columnTimes(heads.query, head)));
  });
}

Expected<Results> linearAttention(Node &node) {
  Recurrence recurrence = TRY(Recurrence::of(node));
  auto [query, key, value] = recurrence.heads;
  Sizes stateSizes = {key.size(0), key.size(1), key.size(3), value.size(3)};
  Sizes outSizes = query.sizes().slice(0, 3) + Sizes{value.size(3)};
  TRY(checkShape(stateSizes.bounds()));
  TRY(checkShape(outSizes.bounds()));
  Tensor past = node.input(3) ? TRY(node.conform(node.input(3), "the past state", stateSizes))
                              : node.fill(query.dtype, stateSizes, 0);
  if (past.elementType() != query.elementType())
    return makeError("the past state {0} does not suit the queries {1}", past.str(), query.str());
  auto run = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    b.loop({"time", 0, key.size(2).index(b)},
           [&](const Index &time) { recurrence.step(node, b, time, out[0], out[1]); });
  };
  Tensors results = node.routine({node.fill(query.dtype, outSizes, 0), past},
                                 {key.size(0), key.size(1), value.size(3)}, run);
  return Tensors{mergeHeads(node, results[0]), results[1]};
}

Expected<Results> causalConvWithState(Node &node) {
  Tensor x = node.input(0);
  Tensor filter = node.input(1);
  Tensor bias = node.input(2);
  bool isLinear = TRY(node.choice("activation", {"none", "silu", "swish"})) == "none";
  TRY(expectRank(x, "the input", 3));
  TRY(expectRank(filter, "the weights", 3));
  if (filter.isBounded())
    return makeError("the weights {0} must have fixed sizes", filter.str());
  int64_t channels = x.size(1).extent ? filter.dim(0) : x.dim(1);
  x = TRY(node.conform(x, "the input", {x.size(0), channels, x.size(2)}));
  TRY(expectShape(filter, "the weights", {channels, 1, std::max<int64_t>(filter.dim(2), 1)}));
  bias = TRY(node.conform(bias, "the bias", {channels}));
  Sizes stateSizes = {x.size(0), channels, filter.dim(2) - 1};
  TRY(checkShape(stateSizes.bounds()));
  Tensor past = node.input(3) ? TRY(node.conform(node.input(3), "the past state", stateSizes))
                              : node.fill(x.dtype, stateSizes, 0);

  Tensor history = TRY(node.concat({past, x}, 2));
  Window window = TRY(readWindow(node, history, {filter.size(2)}));
  Tensor y = convolve(node, history, filter, window, channels,
                      [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                        sum = bias ? sum + bias.read(b, at[1]) : sum;
                        return isLinear ? sum : sum * sigmoid(sum);
                      });
  if (!x.size(2).extent)
    return Tensors{y, node.slice(history, 2, x.dim(2), stateSizes[2])};
  return Tensors{y, node.map(x.dtype, stateSizes, [&](ElementBuilder &b) {
                   return history.read(b,
                                       replaced(b.indices(), 2, b.index(2) + x.size(2).index(b)));
                 })};
}

constexpr Operator operators[] = {
    {"CausalConvWithState", 27, "FF|FF", "activation", causalConvWithState},
    {"LinearAttention", 27, "FFF|fFF", "chunk_size kv_num_heads q_num_heads scale update_rule",
     linearAttention},
};

} // namespace

ArrayRef<Operator> linearAttentionOperators() { return operators; }

} // namespace castnn::onnx
