// An ONNX model as plain structs: the parts of `ModelProto` that decide what it computes.
#pragma once

#include "compiler/import/onnx/TensorData.h"
#include "compiler/support/Metadata.h"

#include <map>
#include <vector>

namespace castnn::onnx {

/// A tensor whose size is not checked and whose side file is not opened; see `TensorLoader`.
struct StoredTensor {
  std::string name;
  TensorData data;
  /// "location", "offset" and "length", if the elements are in a side file.
  std::map<std::string, std::string> external;
  /// If the tensor is sparse, `data` holds its values and these say where they go.
  std::shared_ptr<const StoredTensor> sparseIndices;
  Shape sparseShape;
};

struct Dimension {
  /// Negative if unknown.
  int64_t size = -1;
  std::string symbol;
};

/// Marks an input as the keys or the values of a map; see MapInputs.h.
struct MapPart {
  std::string map;
  /// Unless an option gives the input's size.
  int64_t mostEntries = 0;
};

struct ValueInfo {
  bool isComposite() const { return isSequence || isOptional; }
  /// Makes this the type of a sequence or of an optional that holds what it was.
  void wrapInSequence() {
    isSequence = std::exchange(isTensor, false);
    isOptional = false;
  }
  void wrapInOptional() { isOptional = std::exchange(isTensor, false) || isSequence; }

  std::string name;
  /// False for a sequence, a map or an optional.
  bool isTensor = true;
  DType dtype = DType::Undefined;
  std::optional<std::vector<Dimension>> shape;
  /// A *composite* is a sequence of tensors, or an optional of a tensor or of such a sequence. The
  /// type and the shape are then those of its tensors.
  bool isSequence = false;
  bool isOptional = false;
  /// Of a map, whose values are of `dtype`.
  DType keyType = DType::Undefined;
  std::optional<MapPart> mapPart;
};

struct Graph;

/// A single number or string is a list of one.
struct Attribute {
  std::string name;
  /// In a function: the attribute of the call that gives the value.
  std::string reference;
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  std::shared_ptr<const StoredTensor> tensor;
  std::shared_ptr<const Graph> graph;
};

/// The name of an operator or function with its domain, such as "com.microsoft.Gelu".
inline std::string qualifiedName(llvm::StringRef domain, llvm::StringRef name) {
  return domain.empty() || domain == "ai.onnx" ? name.str() : (domain + "." + name).str();
}

struct GraphNode {
  std::string name;
  std::string domain;
  std::string opType;
  std::string overload;
  /// An empty name leaves an optional one out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
};

struct Graph {
  std::vector<GraphNode> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

/// Versions by domain.
using Opsets = std::map<std::string, int64_t>;

struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  Graph body;
  std::vector<Attribute> defaults;
  Opsets opsets;
};

struct Model {
  int64_t irVersion = 0;
  Graph graph;
  Opsets opsets;
  std::vector<Function> functions;
  Metadata metadata;
};

/// Reads either format, and says what a file that is neither seems to be.
llvm::Expected<Model> readModel(llvm::StringRef path);

/// The protobuf encoding. Weights stay where they are in `file`.
llvm::Expected<Model> decodeModel(const Bytes &file);
llvm::Expected<StoredTensor> decodeTensor(const Bytes &file);
/// A `SequenceProto` of tensors, or an `OptionalProto` of a tensor or of such a sequence.
struct StoredComposite {
  std::vector<StoredTensor> tensors;
  /// False for an empty optional, and for an empty sequence that is in no optional.
  bool holdsValue = false;
};
/// Nothing if the file is no such message, as a `TensorProto` is not.
std::optional<StoredComposite> decodeComposite(const Bytes &file);
/// ONNX's text syntax.
llvm::Expected<Model> parseModel(llvm::StringRef text);

} // namespace castnn::onnx
