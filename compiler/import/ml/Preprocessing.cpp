// The steps of a pipeline that scale, fill in, pick and join numeric features.
#include "compiler/import/Operator.h"
#include "compiler/import/ml/Parameters.h"
#include "compiler/import/operators/Positions.h"

namespace castnn::onnx {
namespace {

/// `x` with its last size fixed, if the attribute `name` has a value for each feature.
Expected<Tensor> withFeaturesOf(Node &node, const Tensor &x, StringRef name, size_t count) {
  if (count == 1)
    return x;
  auto features = static_cast<int64_t>(count);
  if (count == 0 || x.rank() == 0 || !node.unify(x.size(-1), features))
    return makeError("'{0}' has {1} values, but needs one, or one for each feature of {2}", name,
                     count, x.str());
  return node.conform(x, "the input", x.sizes().slice(0, x.rank() - 1) + Sizes{features});
}

/// One value is a scalar, which suits any rank.
Shape shapeOfFeatures(size_t count) {
  return count == 1 ? Shape() : Shape{static_cast<int64_t>(count)};
}

Expected<Results> scaler(Node &node) {
  DType dtype = node.input(0).dtype == DType::Double ? DType::Double : DType::Float;
  Tensor x = node.cast(node.input(0), dtype);
  auto perFeature = [&](StringRef name, double fallback) -> Expected<Tensor> {
    Reals values = node.reals(name).empty() ? Reals{fallback} : TRY(realsOf(node, name));
    x = TRY(withFeaturesOf(node, x, name, values.size()));
    return node.floatConstant(dtype, shapeOfFeatures(values.size()), values);
  };
  Tensor offset = TRY(perFeature("offset", 0));
  Tensor scale = TRY(perFeature("scale", 1));
  return node.elementwise(DType::Float, {x, offset, scale}, [](ArrayRef<Val> operands) {
    return castElement((operands[0] - operands[1]) * operands[2], DType::Float);
  });
}

Expected<Results> normalizer(Node &node) {
  StringRef norm = TRY(node.choice("norm", {"MAX", "L1", "L2"}));
  Tensor x = TRY(featureRows(node));
  Tensor divisor = node.reduceAxes(
      x, 1, /*keep=*/true, norm == "MAX" ? graph::Combiner::Max : graph::Combiner::Sum,
      [&](ElementBuilder &, Val element, ArrayRef<Index>) {
        return norm == "MAX" ? element : norm == "L1" ? abs(element) : element * element;
      },
      [&](ElementBuilder &, Val total) {
        return select(total == 0, total.like(1), norm == "L2" ? sqrt(total) : total);
      });
  Tensor rows = TRY(node.elementwise(DType::Float, {x, divisor}, [](ArrayRef<Val> operands) {
    return operands[0] / operands[1];
  }));
  return node.input(0).rank() == 1 ? node.pick(rows, 0, 0) : rows;
}

Expected<Results> imputer(Node &node) {
  Tensor x = node.input(0);
  Tensor imputed;
  if (isFloat(x.dtype)) {
    Reals values = TRY(realsOf(node, "imputed_value_floats"));
    x = TRY(withFeaturesOf(node, x, "imputed_value_floats", values.size()));
    imputed = node.floatConstant(x.dtype, shapeOfFeatures(values.size()), values);
  } else {
    ArrayRef<int64_t> values = node.integers("imputed_value_int64s");
    x = TRY(withFeaturesOf(node, x, "imputed_value_int64s", values.size()));
    imputed = node.integerConstant(x.dtype, shapeOfFeatures(values.size()), values);
  }
  auto isMissing = [&](Val element) {
    if (!element.isFloat())
      return castElement(element, DType::Int64) == node.integer("replaced_value_int64", 0);
    double replaced = node.real("replaced_value_float", 0);
    return std::isnan(replaced) ? element != element : element == replaced;
  };
  return node.elementwise(x.dtype, {x, imputed}, [&](ArrayRef<Val> operands) {
    return select(isMissing(operands[0]), operands[1], operands[0]);
  });
}

Expected<Results> binarizer(Node &node) {
  Tensor x = node.input(0);
  return node.map(x.dtype, x, [&](Val element) {
    Val real = element.isFloat() ? element : castElement(element, DType::Double);
    return select(real > node.real("threshold", 0), element.like(1), element.like(0));
  });
}

Expected<Results> arrayFeatureExtractor(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRankAtLeast(x, "the input", 1));
  if (x.rank() == 1)
    x = node.unsqueeze(x, 0);
  Tensor columns = node.reshape(node.input(1), {node.count(node.input(1).sizes())});
  TRY(checkConstantRange(node, columns, "an index", x.dim(-1) - 1));
  Sizes sizes = x.sizes().slice(0, x.rank() - 1) + columns.sizes();
  TRY(checkShape(sizes.bounds()));
  return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Indices at = b.indices();
    Val matters = columns.isBounded() ? columns.size(0).covers(b, at.back()) : Val();
    at.back() = checkedPosition(b, columns.read(b, at.back()), x.size(-1), matters);
    return x.read(b, at);
  });
}

/// Each input is cut, or filled with zeros, to its entry of `inputdimensions`.
Expected<Results> featureVectorizer(Node &node) {
  Tensors parts = node.inputs();
  TRY(node.require("inputdimensions"));
  Shape widths = TRY(node.sizes("inputdimensions", std::ssize(parts), 0));
  for (auto [part, width] : llvm::zip_equal(parts, widths)) {
    TRY(expectRankAtLeast(part, "each input", 1));
    Tensor x = part.rank() == 1 ? node.unsqueeze(part, 0) : part;
    x = node.reshape(node.cast(x, DType::Float), {x.size(0), node.count(x.sizes().slice(1))});
    TRY(checkShape({x.dim(0), width}));
    part = node.map(DType::Float, {x.size(0), width}, [&](ElementBuilder &b) {
      Val zero = b.floating(0, b.f32());
      return select(b.less(b.index(1), x.size(1).index(b)), x.read(b, b.indices(), zero), zero);
    });
  }
  return node.concat(parts, 1);
}

constexpr Operator operators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, "Ti", "", arrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", 1, "N", "threshold", binarizer},
    {"ai.onnx.ml.FeatureVectorizer", 1, "n*", "inputdimensions", featureVectorizer},
    {"ai.onnx.ml.Imputer", 1, "N",
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64",
     imputer},
    {"ai.onnx.ml.Normalizer", 1, "N", "norm", normalizer},
    {"ai.onnx.ml.Scaler", 1, "N", "offset scale", scaler},
};

} // namespace

ArrayRef<Operator> preprocessingOperators() { return operators; }

} // namespace castnn::onnx
