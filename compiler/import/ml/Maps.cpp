// The operators that read a map, which MapInputs.h makes two vectors, or give a list of maps.
#include "compiler/import/ml/Parameters.h"
#include "compiler/import/operators/Lookup.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/TopK.h"

namespace castnn::onnx {
namespace {

struct Entries {
  Tensor keys, values;
};

Expected<Entries> entriesOf(Node &node) {
  Tensor keys = node.input(0);
  if (!node.input(1) || keys.rank() != 1)
    return makeError("its input must be a map that is an input of the model, but is {0}",
                     keys.str());
  Tensor values = TRY(node.conform(node.input(1), "the map's values", keys.sizes()));
  return Entries{TRY(node.conform(keys, "the map's keys", values.sizes())), values};
}

/// The vector `background`, with each of `values` at its position, if it has that.
Tensor scattered(Node &node, const Tensor &background, const Tensor &positions,
                 const Tensor &values) {
  const int64_t width = background.dim(0);
  return node.routine(background, {}, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    forEach(b, "entry", values.sizes(), [&](ArrayRef<Index> at) {
      Val position = positions.read(b, at);
      b.when(position.asUnsigned() < width, [&] {
        Index column = toIndex(b, position, width);
        out[0].store(b, column, values.read(b, at));
      });
    });
  })[0];
}

Expected<Results> dictVectorizer(Node &node) {
  const Entries map = TRY(entriesOf(node));
  Tensor vocabulary = TRY(stringsOrIntegers(node, "string_vocabulary", "int64_vocabulary"));
  const int64_t width = vocabulary.dim(0);
  Tensor positions = TRY(positionsIn(node, vocabulary, map.keys));
  Tensor found = scattered(node, node.fill(map.values.dtype, {width}, 0), positions, map.values);
  // A key that is listed twice has one position, and two columns.
  Tensor sources = TRY(positionsIn(node, vocabulary, vocabulary));
  return node.map(found.dtype, {1, width}, [&](ElementBuilder &b) {
    return found.read(b, toIndex(b, sources.read(b), width));
  });
}

Expected<Results> castMap(Node &node) {
  const Entries map = TRY(entriesOf(node));
  if (map.keys.dtype != DType::Int64)
    return makeError("the map's keys must be int64, but are {0}", nameOf(map.keys.dtype));
  StringRef type = TRY(node.choice("cast_to", {"TO_FLOAT", "TO_INT64", "TO_STRING"}));
  const DType to = type == "TO_FLOAT"   ? DType::Float
                   : type == "TO_INT64" ? DType::Int64
                                        : DType::String;
  const bool isDense = TRY(node.choice("map_form", {"DENSE", "SPARSE"})) == "DENSE";
  const Size width = isDense ? map.keys.size(0) : TRY(node.size("max_map", 1, 1));
  if (to != map.values.dtype && (to == DType::String || map.values.dtype == DType::String))
    return node.leaveToCaller(0, "converts between strings and numbers", to, {1, width});

  Tensor values = node.cast(map.values, to);
  if (isDense) {
    Tensor order = topPositions(node, map.keys, width, /*largest=*/false);
    return node.map(to, {1, width}, [&](ElementBuilder &b) {
      return values.read(b, clampedIndex(b, order.read(b, b.index(1)), width));
    });
  }
  Tensor positions = node.map(DType::Int64, map.keys.sizes(), [&](ElementBuilder &b) {
    Val key = map.keys.read(b);
    Val isJunk = ~map.keys.sizes().cover(b, b.indices());
    return b.guard((key >= 0) | isJunk, key, graph::Fault::InvalidValue);
  });
  // ONNX names no string for a missing key; this is ONNX Runtime's.
  Tensor gap = to == DType::String ? node.stringConstant({}, {"0.f"}) : node.fill(to, {}, 0);
  return node.unsqueeze(scattered(node, node.broadcast(gap, {width}), positions, values), 0);
}

Expected<Results> zipMap(Node &node) {
  ArrayRef<std::string> strings = node.texts("classlabels_strings");
  ArrayRef<int64_t> integers = node.integers("classlabels_int64s");
  if (strings.empty() == integers.empty())
    return makeError("it needs either 'classlabels_strings' or 'classlabels_int64s'");
  mlir::ArrayAttr labels = strings.empty()
                               ? node.ir().getI64ArrayAttr(integers)
                               : node.ir().getStrArrayAttr(llvm::to_vector_of<StringRef>(strings));
  Tensor rows = TRY(featureRows(node));
  rows = TRY(node.conform(rows, "the input", {rows.size(0), std::ssize(labels)}));
  rows.labels = labels;
  return rows;
}

constexpr Operator operators[] = {
    {"ai.onnx.ml.CastMap", 1, "t|t", "cast_to map_form max_map", castMap,
     "A [map input](strings.md#maps); not between strings and numbers"},
    {"ai.onnx.ml.DictVectorizer", 1, "t|t", "int64_vocabulary string_vocabulary", dictVectorizer,
     "A [map input](strings.md#maps)"},
    {"ai.onnx.ml.ZipMap", 1, "F", "classlabels_int64s classlabels_strings", zipMap,
     "Gives its matrix, with [labels](strings.md#class-labels)"},
};

} // namespace

ArrayRef<Operator> mapOperators() { return operators; }

} // namespace castnn::onnx
