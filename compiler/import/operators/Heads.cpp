// Splits heads, and builds attention's two matmuls.
#include "compiler/import/operators/Heads.h"

#include <cmath>

namespace castnn::onnx {

Expected<Tensor> splitHeads(TensorBuilder &builder, const Tensor &x, int64_t heads) {
  if (x.rank() != 3 || x.dim(2) % heads != 0)
    return makeError("{0} does not split into {1} heads", x.str(), heads);
  return builder.moveAxis(builder.reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 2, 1);
}

Tensor mergeHeads(TensorBuilder &builder, const Tensor &x) {
  return builder.reshape(builder.moveAxis(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Error Heads::prepend(TensorBuilder &builder, const Tensor &pastKey, const Tensor &pastValue) {
  TRY(check());
  if (!pastKey != !pastValue)
    return makeError("past keys and past values go together");
  if (pastKey) {
    TRY(expectRank(pastKey, "the past keys", 4));
    TRY(expectRank(pastValue, "the past values", 4));
    key = TRY(builder.concat({pastKey, key}, 2));
    value = TRY(builder.concat({pastValue, value}, 2));
  }
  return check();
}

Error Heads::check() const {
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4 ||
      key.shape().drop_back() != value.shape().drop_back() || key.dim(0) != query.dim(0) ||
      key.dim(3) != query.dim(3) || key.dim(1) == 0 || query.dim(1) % key.dim(1) != 0)
    return makeError("the queries {0}, keys {1} and values {2} do not match", query.str(),
                     key.str(), value.str());
  return checkShape(scoreShape());
}

double Heads::scale(Node &node) const {
  double given = node.real("scale", 0);
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(query.dim(3)));
}

/// The query heads that share a head of `shared` are just more rows, so that it is not repeated.
static Expected<Tensor> groupedMatMul(TensorBuilder &builder, const Tensor &x,
                                      const Tensor &shared) {
  int64_t rows = x.dim(1) / shared.dim(1) * x.dim(2);
  Tensor grouped = builder.reshape(x, {x.dim(0), shared.dim(1), rows, x.dim(3)});
  Tensor result = TRY(builder.matmul(grouped, builder.cast(shared, x.dtype)));
  return builder.reshape(result, {x.dim(0), x.dim(1), x.dim(2), shared.dim(3)});
}

Expected<Tensor> Heads::scores(Node &node) const {
  Tensor unscaled = TRY(groupedMatMul(node, query, node.moveAxis(key, 2, 3)));
  return node.map(query.dtype, unscaled, [&](Val score) { return score * scale(node); });
}

Expected<Tensor> Heads::mix(TensorBuilder &builder, const Tensor &weights) const {
  return groupedMatMul(builder, weights, value);
}

Val hideUnless(Val visible, Val score) { return select(visible, score, score.like(-HUGE_VAL)); }

KeyPositions::KeyPositions(TensorBuilder &builder, int64_t keys) {
  constexpr int64_t exactInFloat = 1 << 24;
  DType dtype = keys <= exactInFloat ? DType::Float : DType::Double;
  table = builder.map(
      dtype, {keys}, [&](ElementBuilder &b) { return castElement(toInt64(b, b.index(0)), dtype); });
}

Val KeyPositions::isBefore(ElementBuilder &b, Val end) const {
  Val position = table.read(b, b.index(3));
  return position < castElement(end, table.dtype);
}

Val KeyPositions::isCausal(ElementBuilder &b, int64_t past) const {
  return isBefore(b, toInt64(b, b.index(2) + past + 1));
}

} // namespace castnn::onnx
