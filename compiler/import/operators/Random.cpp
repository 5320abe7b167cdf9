// Operators that draw random numbers.
#include "compiler/import/Operator.h"
#include "compiler/import/control/Conditions.h"
#include "compiler/import/operators/RandomBits.h"

#include <bit>

namespace castnn::onnx {
namespace {

/// A `seed` attribute changes the numbers, but the session's seed and the run still count.
RandomBits bitsFor(Node &node) {
  if (node.opType() == "Dropout")
    return {node, static_cast<uint32_t>(node.integer("seed", 0))};
  return {node, std::bit_cast<uint32_t>(static_cast<float>(node.real("seed", 0)))};
}

/// A tensor like the operand, or of the `shape` attribute, with `sample` of each element's bits.
Expected<Results> draw(Node &node, function_ref<Val(ElementBuilder &, Val, DType)> sample) {
  Tensor like = node.input(0);
  if (!like)
    TRY(node.require("shape"));
  Sizes sizes = like ? like.sizes() : Sizes(node.integers("shape"));
  TRY(checkShape(sizes.bounds()));
  DType dtype = TRY(node.dtype("dtype", like ? like.dtype : DType::Float));
  if (!isFloat(dtype))
    return makeError("'dtype' must be a type of floats, but is {0}", nameOf(dtype));
  RandomBits bits = bitsFor(node);
  return node.map(dtype, sizes,
                  [&](ElementBuilder &b) { return sample(b, bits.at(b, sizes), dtype); });
}

Val widened(Val x, DType dtype) { return dtype == DType::Double ? castElement(x, dtype) : x; }

Expected<Results> randomNormal(Node &node) {
  Quantiles normal = Quantiles::normal(node);
  return draw(node, [&](ElementBuilder &b, Val bits, DType dtype) {
    Val spread = widened(normal.sample(b, bits), dtype) * node.real("scale", 1);
    return castElement(spread + node.real("mean", 0), dtype);
  });
}

Expected<Results> randomUniform(Node &node) {
  double low = node.real("low", 0);
  double high = node.real("high", 1);
  return draw(node, [&](ElementBuilder &, Val bits, DType dtype) {
    Val spread = widened(uniformOf(bits), dtype) * (high - low);
    Val value = castElement(spread + low, dtype);
    // Rounding may reach the end, which the interval leaves out.
    return select(value == high, castElement(spread.like(low), dtype), value);
  });
}

Expected<Results> bernoulli(Node &node) {
  Tensor chances = node.input(0);
  DType dtype = TRY(node.dtype("dtype", chances.dtype));
  RandomBits bits = bitsFor(node);
  return node.map(dtype, chances.sizes(), [&](ElementBuilder &b) {
    Val chance = chances.read(b);
    return castElement(widened(uniformOf(bits.at(b, chances.sizes())), chances.dtype) < chance,
                       dtype);
  });
}

/// By the Gumbel-max trick, which needs no exponential, and so picks one class on all targets.
Expected<Results> multinomial(Node &node) {
  Tensor logits = node.input(0);
  TRY(expectRank(logits, "the input", 2));
  DType dtype = TRY(node.dtype("dtype", DType::Int32));
  if (dtype != DType::Int32 && dtype != DType::Int64)
    return makeError("'dtype' must be int32 or int64, but is {0}", nameOf(dtype));
  Sizes sizes = {logits.size(0), TRY(node.size("sample_size", 1, 1))};
  TRY(checkShape(sizes.bounds()));
  if (logits.dim(1) == 0)
    return makeError("there are no classes to draw from");
  node.requireMargin(logits.size(1).expr() - 1, "there are no classes to draw from");
  RandomBits bits = bitsFor(node);
  Quantiles gumbel = Quantiles::gumbel(node);
  // Large logits would swallow the noise.
  Tensor greatest = node.reduceAxes(logits, 1, false, graph::Combiner::Max);
  return node.routine(
      node.fill(dtype, sizes, 0), sizes, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
        auto compete = [&](const Index &label, const Vals &best) {
          Val logit = logits.read(b, {b.index(0), label});
          logit = logit - greatest.read(b, b.index(0));
          Val score = logit + widened(gumbel.sample(b, bits.at(b, sizes, label)), logits.dtype);
          Val wins = score > best[0];
          Val number = toInt64(b, label);
          return Vals{select(wins, score, best[0]), select(wins, number, best[1])};
        };
        Vals start = {b.floating(-HUGE_VAL, logits.elementType()), toInt64(b, 0)};
        Val winner = b.loop({"label", 0, logits.size(1).index(b)}, start, compete)[1];
        out[0].store(b, b.indices(), castElement(winner, dtype));
      });
}

Expected<Results> dropout(Node &node) {
  Tensor x = node.input(0);
  Tensor trains = TRY(node.scalar(2));
  if (!trains || TRY(knownFlag(node, trains)) == false)
    return Results{x, node.fill(node.opset() < 10 ? x.dtype : DType::Bool, x.sizes(), 1)};
  if (!isFloat(x.dtype))
    return makeError("in training, the input must be of floats, but is {0}", x.str());
  Tensor given = node.input(1) ? node.cast(TRY(node.scalar(1)), DType::Float)
                               : node.fill(DType::Float, {}, 0.5);
  Tensor ratio = node.map(DType::Float, {}, [&](ElementBuilder &b) {
    Val asked = given.read(b);
    Val share = select(trains.read(b), asked, asked.like(0));
    Val isNatural = share >= 0;
    return b.guard(isNatural & (share < 1), share, graph::Fault::InvalidValue);
  });
  RandomBits bits = bitsFor(node);
  Tensor keeps = node.map(DType::Bool, x.sizes(), [&](ElementBuilder &b) {
    Val drawn = uniformOf(bits.at(b, x.sizes()));
    return drawn >= ratio.read(b);
  });
  Tensor y = node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val scale = 1 / (1 - convert(ratio.read(b), x.elementType()));
    Val factor = select(keeps.read(b), scale, scale.like(0));
    return x.read(b) * factor;
  });
  return Results{y, keeps};
}

constexpr Operator operators[] = {
    {"Bernoulli", 15, "F", "dtype seed", bernoulli},
    {"Dropout", 1, "T|fB", "is_test ratio seed", dropout, "Before opset 12, inference only"},
    {"Multinomial", 7, "F", "dtype sample_size seed", multinomial},
    {"RandomNormal", 1, "", "dtype mean scale seed shape", randomNormal},
    {"RandomNormalLike", 1, "T", "dtype mean scale seed", randomNormal},
    {"RandomUniform", 1, "", "dtype high low seed shape", randomUniform},
    {"RandomUniformLike", 1, "T", "dtype high low seed", randomUniform},
};

} // namespace

ArrayRef<Operator> randomOperators() { return operators; }

} // namespace castnn::onnx
