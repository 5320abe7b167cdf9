// The tables that go with a Fourier transform: window functions and the mel filter bank.
#include "compiler/import/Operator.h"
#include "compiler/import/onnx/Limits.h"

#include <cmath>
#include <numbers>

namespace castnn::onnx {
namespace {

/// For a `size` that varies.
Tensor windowAtRunTime(Node &node, ArrayRef<double> terms, DType real, const SizeExpr &size) {
  return node.map(real, {node.sizeOf(size)}, [&](ElementBuilder &b) {
    Val place = castElement(toInt64(b, b.index(0)), real);
    Index period = b.size(node.flag("periodic", true) ? size : size - 1);
    Val angle = place / castElement(toInt64(b, period), real) * (2 * std::numbers::pi);
    Val value = place.like(terms[0]);
    for (size_t k = 1; k < terms.size(); ++k)
      value = value + mathOp("cos", angle * static_cast<double>(k)) * terms[k];
    return value;
  });
}

/// Term `k` is the weight of the cosine that has `k` periods in the window.
Expected<Results> cosineWindow(Node &node, ArrayRef<double> terms) {
  DType dtype = TRY(node.dtype("output_datatype", DType::Float));
  DType real = dtype == DType::Double ? dtype : DType::Float;
  TRY(node.scalar(0)); // checks that it is one number
  Size given = TRY(node.givenSizes(0))[0];
  if (given.extent)
    return node.cast(windowAtRunTime(node, terms, real, given.expr()), dtype);
  int64_t size = given.bound;
  if (size < 0 || size > maxFoldedElements)
    return makeError("the size must be between 0 and {0}, but is {1}", maxFoldedElements, size);
  auto period = static_cast<double>(node.flag("periodic", true) ? size : size - 1);
  std::vector<double> values(size);
  for (auto [place, value] : llvm::enumerate(values))
    for (auto [k, term] : llvm::enumerate(terms))
      value += term * std::cos(2 * std::numbers::pi * static_cast<double>(k * place) / period);
  return node.cast(node.floatConstant(real, size, values), dtype);
}

Expected<Results> hannWindow(Node &node) { return cosineWindow(node, {0.5, -0.5}); }
Expected<Results> hammingWindow(Node &node) { return cosineWindow(node, {25.0 / 46, -21.0 / 46}); }
Expected<Results> blackmanWindow(Node &node) { return cosineWindow(node, {0.42, -0.5, 0.08}); }

/// Filter `m` is a triangle that rises from corner `m` to the next, and falls to the one after.
Expected<Results> melWeightMatrix(Node &node) {
  DType dtype = TRY(node.dtype("output_datatype", DType::Float));
  int64_t filters = TRY(node.knownInteger(0));
  int64_t length = TRY(node.knownInteger(1));
  TRY(checkShape({length, filters}));
  // A corner is rounded down to a bin, so it gets all the precision that costs no run time.
  bool isKnown = llvm::all_of(node.inputs(2), [&](const Tensor &x) { return node.isConstant(x); });
  DType real = isKnown ? DType::Double : DType::Float;
  Tensor rate = node.cast(TRY(node.scalar(2)), real);
  Tensor lowest = node.cast(TRY(node.scalar(3)), real);
  Tensor highest = node.cast(TRY(node.scalar(4)), real);

  Tensor corners = node.map(DType::Float, {filters + 2}, [&](ElementBuilder &b) {
    // The mel scale is this logarithm times a constant, which cancels.
    Val low = log(lowest.read(b) / 700 + 1);
    Val step = (log(highest.read(b) / 700 + 1) - low) / (filters + 2);
    Val hertz = (exp(convert(b.value(b.index(0)), low.type()) * step + low) - 1) * 700;
    return convert(floor(hertz * (length + 1) / rate.read(b)), b.f32());
  });
  return node.map(dtype, {length / 2 + 1, filters}, [&](ElementBuilder &b) {
    Val bin = convert(b.value(b.index(0)), b.f32());
    Val peak = corners.read(b, b.index(1) + 1);
    Val left = corners.read(b, b.index(1));
    Val foot = select(bin < peak, left, corners.read(b, b.index(1) + 2));
    Val height = select(foot == peak, bin.like(0), max((bin - foot) / (peak - foot), 0));
    return castElement(select(bin == peak, bin.like(1), height), dtype);
  });
}

constexpr Operator operators[] = {
    {"BlackmanWindow", 17, "i", "output_datatype periodic", blackmanWindow},
    {"HammingWindow", 17, "i", "output_datatype periodic", hammingWindow},
    {"HannWindow", 17, "i", "output_datatype periodic", hannWindow},
    {"MelWeightMatrix", 17, "iiiff", "output_datatype", melWeightMatrix,
     "Constant `num_mel_bins` and `dft_length`"},
};

} // namespace

ArrayRef<Operator> spectrumOperators() { return operators; }

} // namespace castnn::onnx
