// The operators that look categories up: strings, integers or floats.
#include "compiler/import/operators/Lookup.h"

namespace castnn::onnx {
namespace {

/// What a key that is not listed gives, as a vector of one.
Expected<Tensor> defaultOf(Node &node, DType dtype) {
  if (node.has("default_tensor")) {
    Tensor value = TRY(node.tensor("default_tensor"));
    if (value.dtype != dtype || value.elementCount() != 1)
      return makeError("'default_tensor' must be one {0}, not {1}", nameOf(dtype), value.str());
    return node.reshape(value, {1});
  }
  if (dtype == DType::String)
    return node.stringConstant(1, node.text("default_string", "_Unused").str());
  if (isFloat(dtype))
    return node.floatConstant(dtype, 1, node.real("default_float", -0.0));
  return node.integerConstant(dtype, 1, node.integer("default_int64", -1));
}

Expected<Results> translate(Node &node, const Tensor &keys, const Tensor &values) {
  const int64_t count = keys.dim(0);
  if (values.dim(0) != count)
    return makeError("it has {0} keys, but {1} values", count, values.dim(0));
  Tensor positions = TRY(positionsIn(node, keys, node.input(0)));
  Tensor table = TRY(node.concat({TRY(defaultOf(node, values.dtype)), values}, 0));
  return node.map(values.dtype, positions.sizes(), [&](ElementBuilder &b) {
    return table.read(b, toIndex(b, positions.read(b) + 1, count + 1));
  });
}

/// From the one list to the other, in the direction that the input's type says.
Expected<Results> translateEitherWay(Node &node, ArrayRef<std::string> texts,
                                     ArrayRef<int64_t> numbers) {
  Tensor strings = node.stringConstant(std::ssize(texts), texts);
  Tensor integers = node.integerConstant(DType::Int64, std::ssize(numbers), numbers);
  return node.input(0).dtype == DType::String ? translate(node, strings, integers)
                                              : translate(node, integers, strings);
}

Expected<Results> categoryMapper(Node &node) {
  return translateEitherWay(node, node.texts("cats_strings"), node.integers("cats_int64s"));
}

Expected<Results> classEncoder(Node &node) {
  ArrayRef<std::string> classes = node.texts("classes_strings");
  return translateEitherWay(node, classes, axesBetween(0, std::ssize(classes)));
}

/// LabelEncoder's "keys" or "values", from whichever attribute has them.
Expected<Tensor> listOf(Node &node, const std::string &role) {
  Tensors lists;
  if (ArrayRef<std::string> texts = node.texts(role + "_strings"); !texts.empty())
    lists.push_back(node.stringConstant(std::ssize(texts), texts));
  if (ArrayRef<int64_t> numbers = node.integers(role + "_int64s"); !numbers.empty())
    lists.push_back(node.integerConstant(DType::Int64, std::ssize(numbers), numbers));
  if (ArrayRef<float> reals = node.reals(role + "_floats"); !reals.empty())
    lists.push_back(
        node.floatConstant(DType::Float, std::ssize(reals), llvm::to_vector_of<double>(reals)));
  if (node.has(role + "_tensor"))
    lists.push_back(TRY(node.tensor(role + "_tensor")));
  if (lists.size() != 1)
    return makeError("it needs one list of {0}, but has {1}", role, lists.size());
  return node.reshape(lists[0], {lists[0].elementCount()});
}

Expected<Results> labelEncoder(Node &node) {
  Tensor keys = TRY(listOf(node, "keys"));
  Tensor values = TRY(listOf(node, "values"));
  // Of equal keys the last counts since version 4. Before, ONNX is silent and ONNX Runtime takes
  // the first.
  if (node.opset() < 4)
    for (Tensor *list : {&keys, &values})
      *list = node.slice(*list, 0, list->dim(0) - 1, list->dim(0), -1);
  return translate(node, keys, values);
}

Expected<Results> oneHotEncoder(Node &node) {
  Tensor categories = TRY(stringsOrIntegers(node, "cats_strings", "cats_int64s"));
  Tensor x = node.input(0);
  Sizes sizes = x.sizes() + categories.sizes();
  TRY(checkShape(sizes.bounds()));
  if (isFloat(x.dtype) && categories.dtype == DType::Int64) {
    // A cast would take a NaN for category 0.
    x = node.map(DType::Int64, x, [](Val real) {
      Val whole = castElement(real, DType::Int64);
      return select(real != real, whole.like(INT64_MIN), whole);
    });
  }
  Tensor positions = TRY(positionsIn(node, categories, x));
  if (!node.flag("zeros", true))
    positions = node.map(DType::Int32, x.sizes(), [&](ElementBuilder &b) {
      Val position = positions.read(b);
      Val isJunk = ~x.sizes().cover(b, b.indices());
      return b.guard((position >= 0) | isJunk, position, graph::Fault::InvalidValue);
    });
  return node.map(DType::Float, sizes, [&](ElementBuilder &b) {
    Val position = positions.read(b, ArrayRef(b.indices()).drop_back());
    return castElement(position == convert(b.value(b.indices().back()), position.type()),
                       DType::Float);
  });
}

constexpr Operator operators[] = {
    {"ai.onnx.ml.CategoryMapper", 1, "T", "cats_int64s cats_strings default_int64 default_string",
     categoryMapper},
    {"ai.onnx.ml.LabelEncoder", 1, "T", "classes_strings default_int64 default_string",
     classEncoder},
    {"ai.onnx.ml.LabelEncoder", 2, "T",
     "default_float default_int64 default_string default_tensor keys_floats keys_int64s "
     "keys_strings keys_tensor values_floats values_int64s values_strings values_tensor",
     labelEncoder},
    {"ai.onnx.ml.OneHotEncoder", 1, "T", "cats_int64s cats_strings zeros", oneHotEncoder},
};

} // namespace

ArrayRef<Operator> encoderOperators() { return operators; }

} // namespace castnn::onnx
