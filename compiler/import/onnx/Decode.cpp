// Decodes ONNX's protobuf messages; the case labels are the field numbers of onnx.proto.
//
// Generated classes would copy every weight, and know only the fields of the installed release.
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/onnx/Model.h"
#include "compiler/import/onnx/StringData.h"
#include "compiler/support/Errors.h"

#include <google/protobuf/io/coded_stream.h>

using namespace llvm;
using google::protobuf::io::CodedInputStream;

namespace castnn::onnx {
namespace {

enum class Wire : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct Field {
  uint32_t number;
  Wire wire;
  /// Of a varint.
  int64_t value;
  /// Of any other kind.
  StringRef bytes;
};

CodedInputStream streamOver(StringRef bytes) {
  return CodedInputStream(bytes.bytes_begin(), static_cast<int>(bytes.size()));
}

/// Reads what follows the tag of `field` in `message`; false if that is no whole payload.
bool readPayload(CodedInputStream &stream, StringRef message, Field &field) {
  auto take = [&](uint64_t length) {
    field.bytes = message.substr(stream.CurrentPosition(), length);
    return field.bytes.size() == length && stream.Skip(static_cast<int>(length));
  };
  uint64_t varint = 0;
  switch (field.wire) {
  case Wire::Fixed32: return take(4);
  case Wire::Fixed64: return take(8);
  case Wire::Delimited: return stream.ReadVarint64(&varint) && take(varint);
  case Wire::Varint:
    if (!stream.ReadVarint64(&varint))
      return false;
    field.value = static_cast<int64_t>(varint);
    return true;
  }
  return false;
}

/// The first problem ends all decoding, and is the result.
class Decoder {
public:
  explicit Decoder(const Bytes &file) : file(file) {}

  template <typename Message>
  Expected<Message> run(Message (Decoder::*decode)(StringRef)) {
    if (file.data.size() > INT32_MAX)
      return makeError("a protobuf file ends at 2 GB; save the weights as external data");
    Message message = (this->*decode)(file.data);
    if (!problem.empty())
      return createStringError(problem);
    return message;
  }

  Model model(StringRef bytes);
  StoredTensor tensor(StringRef bytes);
  StoredComposite composite(StringRef bytes);

private:
  void fail(std::string message) {
    if (problem.empty())
      problem = std::move(message);
  }
  void failAsDamaged() { fail("the file is cut short, damaged, or not in ONNX's format"); }

  void forEachField(StringRef bytes, function_ref<void(const Field &)> visit);
  /// A repeated number comes one to a field, or packed.
  void forEachVarint(const Field &field, function_ref<void(int64_t)> visit);
  template <typename List>
  void appendVarints(const Field &field, List &list) {
    forEachVarint(field, [&](int64_t value) { list.push_back(value); });
  }
  /// The last occurrence of one field.
  Field find(StringRef bytes, uint32_t number);

  StoredTensor sparseTensor(StringRef bytes);
  std::vector<Dimension> shape(StringRef bytes);
  void type(StringRef bytes, ValueInfo &info);
  ValueInfo valueInfo(StringRef bytes);
  Attribute attribute(StringRef bytes);
  GraphNode node(StringRef bytes);
  /// `metadata` is for the model's own graph.
  Graph graph(StringRef bytes, Metadata *metadata = nullptr);
  Function function(StringRef bytes);
  void addOpset(StringRef bytes, Opsets &opsets) {
    // Of several versions of a domain the last counts, under either name of the default one.
    StringRef domain = find(bytes, 1).bytes;
    opsets[domain == "ai.onnx" ? "" : domain.str()] = find(bytes, 2).value;
  }

  const Bytes &file;
  std::string problem;
  int64_t fields = 0;
  int64_t nesting = 0;
};

void Decoder::forEachField(StringRef bytes, function_ref<void(const Field &)> visit) {
  CodedInputStream stream = streamOver(bytes);
  while (problem.empty() && stream.CurrentPosition() < std::ssize(bytes)) {
    uint32_t tag = stream.ReadTag();
    Field field{tag >> 3, static_cast<Wire>(tag & 7)};
    if (field.number == 0 || !readPayload(stream, bytes, field))
      return failAsDamaged();
    if (field.wire == Wire::Delimited && ++fields > maxFields)
      return fail(formatv("the file has more than {0} fields, which is the limit", maxFields));
    visit(field);
  }
}

void Decoder::forEachVarint(const Field &field, function_ref<void(int64_t)> visit) {
  if (field.wire == Wire::Varint)
    return visit(field.value);
  CodedInputStream stream = streamOver(field.bytes);
  while (stream.CurrentPosition() < std::ssize(field.bytes)) {
    uint64_t value = 0;
    if (!stream.ReadVarint64(&value))
      return failAsDamaged();
    visit(static_cast<int64_t>(value));
  }
}

Field Decoder::find(StringRef bytes, uint32_t number) {
  Field found{};
  forEachField(bytes, [&](const Field &field) {
    if (field.number == number)
      found = field;
  });
  return found;
}

StoredTensor Decoder::tensor(StringRef bytes) {
  StoredTensor tensor;
  TensorData &data = tensor.data;
  data.dtype = dtypeNumbered(find(bytes, 2).value);
  std::string typed;
  bool isExternal = false;
  forEachField(bytes, [&](const Field &field) {
    switch (field.number) {
    case 1: appendVarints(field, data.shape); break;
    case 4:                               // float_data
    case 10: typed += field.bytes; break; // double_data
    case 5:                               // int32_data, which also holds the bits of smaller types
    case 7:                               // int64_data
    case 11:                              // uint64_data
      forEachVarint(field, [&](int64_t bits) { appendBits(typed, data.dtype, bits); });
      break;
    case 6: appendString(typed, field.bytes); break;
    case 8: tensor.name = field.bytes; break;
    case 9: data.bytes = file.part(field.bytes); break;
    case 13: tensor.external[find(field.bytes, 1).bytes.str()] = find(field.bytes, 2).bytes; break;
    case 14: isExternal = field.value == 1; break;
    }
  });
  if (data.bytes.data.empty() || data.dtype == DType::String)
    data.bytes = Bytes::own(packTypedField(std::move(typed), data.dtype));
  if (!isExternal)
    tensor.external.clear();
  return tensor;
}

StoredTensor Decoder::sparseTensor(StringRef bytes) {
  StoredTensor values = tensor(find(bytes, 1).bytes);
  values.sparseIndices = std::make_shared<StoredTensor>(tensor(find(bytes, 2).bytes));
  forEachField(bytes, [&](const Field &field) {
    if (field.number == 3)
      appendVarints(field, values.sparseShape);
  });
  return values;
}

std::vector<Dimension> Decoder::shape(StringRef bytes) {
  std::vector<Dimension> dimensions;
  forEachField(bytes, [&](const Field &field) {
    if (field.number != 1)
      return;
    Field size = find(field.bytes, 1);
    dimensions.push_back({size.number ? size.value : -1, find(field.bytes, 2).bytes.str()});
  });
  return dimensions;
}

void Decoder::type(StringRef bytes, ValueInfo &info) {
  if (nesting++ > maxNesting)
    fail("types are nested too deeply");
  if (Field sequence = find(bytes, 4); sequence.number != 0) {
    type(find(sequence.bytes, 1).bytes, info);
    info.wrapInSequence();
  } else if (Field optional = find(bytes, 9); optional.number != 0) {
    type(find(optional.bytes, 1).bytes, info);
    info.wrapInOptional();
  } else if (Field map = find(bytes, 5); map.number != 0) {
    type(find(map.bytes, 2).bytes, info);
    if (std::exchange(info.isTensor, false))
      info.keyType = dtypeNumbered(find(map.bytes, 1).value);
    info.isSequence = info.isOptional = false;
  } else {
    Field tensorType = find(bytes, 1);
    info.isTensor = bytes.empty() || tensorType.number != 0;
    info.dtype = dtypeNumbered(find(tensorType.bytes, 1).value);
    if (Field sizes = find(tensorType.bytes, 2); sizes.number != 0)
      info.shape = shape(sizes.bytes);
  }
  --nesting;
}

ValueInfo Decoder::valueInfo(StringRef bytes) {
  ValueInfo info{find(bytes, 1).bytes.str()};
  type(find(bytes, 2).bytes, info);
  return info;
}

/// The two messages have the same numbers for their fields. A `TensorProto` has others too, and in
/// field 1 its sizes, one of which is 0 if it has no elements.
StoredComposite Decoder::composite(StringRef bytes) {
  enum : uint8_t { Name = 1, Kind = 2, Tensor = 3, Sequence = 5 };
  StoredComposite value;
  if (nesting++ > 1 || find(bytes, Kind).number == 0)
    failAsDamaged();
  forEachField(bytes, [&](const Field &field) {
    bool isName = field.number == Name && !field.bytes.contains('\0');
    if (field.number == Tensor)
      value.tensors.push_back(tensor(field.bytes));
    else if (field.number == Sequence)
      value = composite(field.bytes);
    else if (field.number != Kind && (!isName || field.wire != Wire::Delimited))
      failAsDamaged();
    value.holdsValue |= field.number > Kind;
  });
  return value;
}

Attribute Decoder::attribute(StringRef bytes) {
  enum : uint8_t { FloatType = 1, IntType = 2, StringType = 3 };
  Attribute attribute;
  int64_t type = 0;
  forEachField(bytes, [&](const Field &field) {
    switch (field.number) {
    case 1: attribute.name = field.bytes; break;
    case 2:
    case 7:
      for (StringRef rest = field.bytes; rest.size() >= 4; rest = rest.drop_front(4))
        std::memcpy(&attribute.floats.emplace_back(), rest.data(), 4);
      break;
    case 3:
    case 8: appendVarints(field, attribute.ints); break;
    case 4:
    case 9:
      attribute.strings.push_back(field.bytes.str());
      // A forest has a mode for each of its millions of nodes. Strings of that length take no more
      // memory for their size than numbers do, so they need no limit.
      fields -= field.bytes.size() >= StringRef("LEAF").size() ? 1 : 0;
      break;
    case 5: attribute.tensor = std::make_shared<StoredTensor>(tensor(field.bytes)); break;
    case 6: attribute.graph = std::make_shared<Graph>(graph(field.bytes)); break;
    case 20: type = field.value; break;
    case 21: attribute.reference = field.bytes; break;
    case 22: attribute.tensor = std::make_shared<StoredTensor>(sparseTensor(field.bytes)); break;
    }
  });
  // A proto3 writer leaves out a value that is zero.
  if (type == FloatType)
    attribute.floats.resize(1);
  if (type == IntType)
    attribute.ints.resize(1);
  if (type == StringType)
    attribute.strings.resize(1);
  return attribute;
}

GraphNode Decoder::node(StringRef bytes) {
  GraphNode node;
  forEachField(bytes, [&](const Field &field) {
    switch (field.number) {
    case 1: node.inputs.push_back(field.bytes.str()); break;
    case 2: node.outputs.push_back(field.bytes.str()); break;
    case 3: node.name = field.bytes; break;
    case 4: node.opType = field.bytes; break;
    case 5: node.attributes.push_back(attribute(field.bytes)); break;
    case 7: node.domain = field.bytes; break;
    case 8: node.overload = field.bytes; break;
    }
  });
  return node;
}

Graph Decoder::graph(StringRef bytes, Metadata *metadata) {
  Graph graph;
  if (nesting++ > maxNesting)
    fail(formatv("graphs are nested more than {0} deep, which is the limit", maxNesting));
  forEachField(bytes, [&](const Field &field) {
    switch (field.number) {
    case 1: graph.nodes.push_back(node(field.bytes)); break;
    case 5: graph.initializers.push_back(tensor(field.bytes)); break;
    case 11: graph.inputs.push_back(valueInfo(field.bytes)); break;
    case 12: graph.outputs.push_back(valueInfo(field.bytes)); break;
    case 15: graph.initializers.push_back(sparseTensor(field.bytes)); break;
    }
    if (metadata && field.number == 2)
      metadata->graphName = field.bytes;
    if (metadata && field.number == 10)
      metadata->graphDescription = field.bytes;
    if (std::ssize(graph.nodes) > maxNodes)
      fail(formatv("the model has more than {0} nodes, which is the limit", maxNodes));
  });
  --nesting;
  return graph;
}

Function Decoder::function(StringRef bytes) {
  Function function;
  forEachField(bytes, [&](const Field &field) {
    switch (field.number) {
    case 1: function.name = field.bytes; break;
    case 4: function.body.inputs.push_back({field.bytes.str()}); break;
    case 5: function.body.outputs.push_back({field.bytes.str()}); break;
    case 7: function.body.nodes.push_back(node(field.bytes)); break;
    case 9: addOpset(field.bytes, function.opsets); break;
    case 10: function.domain = field.bytes; break;
    case 11: function.defaults.push_back(attribute(field.bytes)); break;
    case 13: function.overload = field.bytes; break;
    }
  });
  return function;
}

Model Decoder::model(StringRef bytes) {
  Model model;
  Metadata &metadata = model.metadata;
  forEachField(bytes, [&](const Field &field) {
    switch (field.number) {
    case 1: model.irVersion = field.value; break;
    case 2: metadata.producerName = field.bytes; break;
    case 4: metadata.domain = field.bytes; break;
    case 5: metadata.version = field.value; break;
    case 6: metadata.description = field.bytes; break;
    case 7: model.graph = graph(field.bytes, &metadata); break;
    case 8: addOpset(field.bytes, model.opsets); break;
    case 14:
      metadata.properties[find(field.bytes, 1).bytes.str()] = find(field.bytes, 2).bytes;
      break;
    case 25: model.functions.push_back(function(field.bytes)); break;
    }
  });
  return model;
}

} // namespace

Expected<Model> decodeModel(const Bytes &file) { return Decoder(file).run(&Decoder::model); }

Expected<StoredTensor> decodeTensor(const Bytes &file) {
  return Decoder(file).run(&Decoder::tensor);
}

std::optional<StoredComposite> decodeComposite(const Bytes &file) {
  return expectedToOptional(Decoder(file).run(&Decoder::composite));
}

} // namespace castnn::onnx
