// Parses ONNX's text syntax, as `onnx.printer` writes it and `onnx.parser` reads it.
#include "compiler/import/onnx/Lexer.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/onnx/Model.h"
#include "compiler/import/onnx/StringData.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace castnn::onnx {
namespace {

class Parser : Lexer {
public:
  using Lexer::Lexer;

  Expected<Model> model();

private:
  struct Header {
    int64_t irVersion = 0;
    Opsets opsets;
    std::string overload;
    /// A function has only its `domain`.
    Metadata metadata;
  };

  Expected<Header> header();
  Error stringMap(std::map<std::string, std::string> &entries);
  Expected<Function> function();
  Expected<Graph> graph();
  Error signature(Graph &graph);
  Error valueInfos(StringRef close, std::vector<ValueInfo> &infos, Graph &graph);
  Error body(Graph &graph);
  Expected<GraphNode> node();
  Error names(StringRef close, std::vector<std::string> &names);
  Error attributes(std::vector<Attribute> &attributes);
  Error attributeValue(Attribute &attribute);
  bool atType() const;
  Error type(ValueInfo &info);
  Expected<StoredTensor> tensor(const ValueInfo &info);
  Error element(std::string &bytes, DType dtype);
  Error appendNextNumber(std::string &bytes, DType dtype, const Twine &expected);
  Error countField();

  int64_t nesting = 0;
  int64_t fields = 0;
};

Error Parser::countField() {
  if (++fields > maxFields)
    return makeError("the file has more than {0} fields, which is the limit", maxFields);
  return Error::success();
}

Error Parser::appendNextNumber(std::string &bytes, DType dtype, const Twine &expected) {
  StringRef literal = number();
  if (std::ssize(literal) > maxNumberLength)
    return error("a number may have " + Twine(maxNumberLength) + " characters");
  return appendNumber(bytes, dtype, literal) ? Error::success() : error("expected " + expected);
}

Error Parser::stringMap(std::map<std::string, std::string> &entries) {
  TRY(expect("["));
  return list("]", [&]() -> Error {
    std::string key = TRY(string());
    TRY(expect(":"));
    entries[key] = peek() == '"' ? TRY(string()) : number().str();
    return countField();
  });
}

Expected<Parser::Header> Parser::header() {
  Header header;
  if (!consume("<"))
    return header;
  TRY(list(">", [&]() -> Error {
    StringRef key = identifier();
    TRY(expect(":"));
    std::map<std::string, std::string> entries;
    std::string value;
    if (peek() == '[')
      TRY(stringMap(entries));
    else
      value = peek() == '"' ? TRY(string()) : number().str();
    if (key == "ir_version" && StringRef(value).getAsInteger(10, header.irVersion))
      return error("the IR version must be an integer");
    if (key == "domain")
      header.metadata.domain = value;
    if (key == "producer_name")
      header.metadata.producerName = value;
    if (key == "doc_string")
      header.metadata.description = value;
    if (key == "metadata_props")
      header.metadata.properties = entries;
    if (key == "model_version" && StringRef(value).getAsInteger(10, header.metadata.version))
      return error("the model's version must be an integer");
    if (key == "overload")
      header.overload = value;
    for (const auto &[domain, version] : entries)
      if (key == "opset_import" && StringRef(version).getAsInteger(10, header.opsets[domain]))
        return error("an opset's version must be an integer");
    return Error::success();
  }));
  return header;
}

bool Parser::atType() const {
  StringRef next = peekIdentifier();
  return dtypeNamed(next) != DType::Undefined ||
         is_contained<StringRef>({"seq", "map", "optional", "sparse_tensor", "opaque"}, next);
}

Error Parser::type(ValueInfo &info) {
  StringRef keyword = identifier();
  info.dtype = dtypeNamed(keyword);
  if (keyword == "opaque") {
    info.isTensor = false;
    TRY(expect("("));
    return list(")", [&]() -> Error {
      do
        TRY(name());
      while (consume("."));
      return Error::success();
    });
  }
  if (info.dtype == DType::Undefined) {
    SaveAndRestore deeper(nesting, nesting + 1);
    if (nesting > maxNesting)
      return error("types are nested too deeply");
    TRY(expect("("));
    if (keyword == "seq" || keyword == "optional") {
      TRY(type(info));
      keyword == "seq" ? info.wrapInSequence() : info.wrapInOptional();
      return expect(")");
    }
    // Nothing reads what a sparse tensor holds.
    info.isTensor = false;
    return list(")", [&]() -> Error {
      ValueInfo part;
      TRY(type(part));
      if (keyword == "map" && part.isTensor)
        (info.keyType == DType::Undefined ? info.keyType : info.dtype) = part.dtype;
      return Error::success();
    });
  }
  // `float` is a scalar, and `float[]` has an unknown rank.
  bool hasBrackets = consume("[");
  if (hasBrackets && consume("]"))
    return Error::success();
  info.shape.emplace();
  if (!hasBrackets)
    return Error::success();
  return list("]", [&]() -> Error {
    Dimension &dimension = info.shape->emplace_back();
    if (isDigit(peek()) || peek() == '-')
      dimension.size = TRY(integer());
    else if (!consume("?"))
      dimension.symbol = TRY(name());
    return countField();
  });
}

Error Parser::element(std::string &bytes, DType dtype) {
  if (dtype == DType::String) {
    appendString(bytes, TRY(string()));
    return Error::success();
  }
  // As in `int32_data`, a number gives the bits of a small float, or a byte of packed integers.
  if (bitsOf(dtype) < 8 || (isFloat(dtype) && bitsOf(dtype) < 32)) {
    appendBits(bytes, dtype, TRY(integer()));
    return Error::success();
  }
  return appendNextNumber(bytes, dtype, "a number of type " + nameOf(dtype));
}

Expected<StoredTensor> Parser::tensor(const ValueInfo &info) {
  StoredTensor tensor{info.name, {info.dtype}};
  if (!info.shape || !info.isTensor)
    return error("a tensor's value needs a type with a shape");
  for (const Dimension &dimension : *info.shape)
    tensor.data.shape.push_back(dimension.size);
  if (peek() == '[') {
    TRY(stringMap(tensor.external));
    return tensor;
  }
  if (peek() == '.')
    return error("the printer left this tensor's values out; compile the .onnx file instead");
  std::string bytes;
  TRY(expect("{"));
  TRY(list("}", [&] { return element(bytes, info.dtype); }));
  tensor.data.bytes = Bytes::own(packTypedField(std::move(bytes), info.dtype));
  return tensor;
}

Error Parser::attributeValue(Attribute &attribute) {
  Lexer afterName = *this;
  TRY(afterName.name());
  if (atType()) {
    ValueInfo info;
    TRY(type(info));
    info.name = TRY(name());
    if (consume("=") || peek() == '{')
      attribute.tensor = std::make_shared<StoredTensor>(TRY(tensor(info)));
  } else if (afterName.peek() == '(') {
    attribute.graph = std::make_shared<Graph>(TRY(graph()));
  } else if (consume("@")) {
    attribute.reference = TRY(name());
  } else if (peek() == '"') {
    attribute.strings.push_back(TRY(string()));
  } else {
    // A whole number may be either kind, and the operator knows which.
    StringRef literal = Lexer(*this).number();
    std::string bytes;
    TRY(appendNextNumber(bytes, DType::Float, "an attribute's value"));
    std::memcpy(&attribute.floats.emplace_back(), bytes.data(), sizeof(float));
    if (int64_t value; !literal.getAsInteger(10, value))
      attribute.ints.push_back(value);
  }
  return countField();
}

Error Parser::attributes(std::vector<Attribute> &attributes) {
  if (!consume("<"))
    return Error::success();
  return list(">", [&]() -> Error {
    Attribute attribute{TRY(name())};
    if (consume(":"))
      identifier();
    // A function may name an attribute and give it no default.
    if (!consume("="))
      return Error::success();
    if (consume("["))
      TRY(list("]", [&] { return attributeValue(attribute); }));
    else
      TRY(attributeValue(attribute));
    if (attribute.ints.size() != attribute.floats.size())
      attribute.ints.clear();
    attributes.push_back(std::move(attribute));
    return countField();
  });
}

Error Parser::names(StringRef close, std::vector<std::string> &names) {
  return list(close, [&]() -> Error {
    names.push_back(TRY(name()));
    return countField();
  });
}

Expected<GraphNode> Parser::node() {
  GraphNode node;
  if (consume("[")) {
    node.name = TRY(name());
    TRY(expect("]"));
  }
  TRY(names("=", node.outputs));
  node.opType = identifier();
  while (consume(".")) {
    node.domain += (node.domain.empty() ? "" : ".") + node.opType;
    node.opType = identifier();
  }
  if (node.opType.empty())
    return error("expected an operator");
  if (consume(":"))
    node.overload = TRY(name());
  TRY(attributes(node.attributes));
  TRY(expect("("));
  TRY(names(")", node.inputs));
  TRY(attributes(node.attributes));
  return node;
}

Error Parser::valueInfos(StringRef close, std::vector<ValueInfo> &infos, Graph &graph) {
  return list(close, [&]() -> Error {
    ValueInfo &info = infos.emplace_back();
    // A value may have a type's name, as in `(float[2] x, double)`.
    Lexer afterIdentifier = *this;
    afterIdentifier.identifier();
    if (atType() && afterIdentifier.peek() != ',' && afterIdentifier.peek() != ')')
      TRY(type(info));
    info.name = TRY(name());
    if (consume("="))
      graph.initializers.push_back(TRY(tensor(info)));
    return countField();
  });
}

Error Parser::signature(Graph &graph) {
  TRY(expect("("));
  TRY(valueInfos(")", graph.inputs, graph));
  TRY(expect("=>"));
  TRY(expect("("));
  TRY(valueInfos(")", graph.outputs, graph));
  std::vector<ValueInfo> others;
  return consume("<") ? valueInfos(">", others, graph) : Error::success();
}

Error Parser::body(Graph &graph) {
  TRY(expect("{"));
  while (!consume("}")) {
    if (atEnd())
      return expect("}");
    graph.nodes.push_back(TRY(node()));
    TRY(countField());
  }
  return Error::success();
}

Expected<Graph> Parser::graph() {
  if (nesting > maxNesting)
    return makeError("graphs are nested more than {0} deep, which is the limit", maxNesting);
  SaveAndRestore deeper(nesting, nesting + 1);
  Graph graph;
  TRY(name());
  TRY(signature(graph));
  TRY(body(graph));
  return graph;
}

Expected<Function> Parser::function() {
  Header start = TRY(header());
  Function function{start.metadata.domain, TRY(name()), start.overload};
  function.opsets = start.opsets;
  TRY(attributes(function.defaults));
  TRY(signature(function.body));
  TRY(body(function.body));
  TRY(countField());
  return function;
}

Expected<Model> Parser::model() {
  Model model;
  Header start = TRY(header());
  model.irVersion = start.irVersion;
  model.opsets = start.opsets;
  model.metadata = start.metadata;
  model.metadata.graphName = TRY(Lexer(*this).name());
  model.graph = TRY(graph());
  while (!atEnd())
    model.functions.push_back(TRY(function()));
  return model;
}

} // namespace

Expected<Model> parseModel(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return Parser(text).model();
}

} // namespace castnn::onnx
