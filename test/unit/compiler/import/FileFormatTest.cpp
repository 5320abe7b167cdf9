// The readers of .npy files and of protobuf's encoding, on sound and on damaged input.
#include "compiler/import/onnx/Model.h"
#include "compiler/import/onnx/TensorFile.h"

#include <gmock/gmock.h>

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

namespace castnn::onnx {
namespace {

template <typename T>
std::string errorOf(llvm::Expected<T> result) {
  return llvm::toString(result.takeError());
}

Bytes npy(const std::string &type, const std::string &order, const std::string &shape,
          const std::string &data) {
  std::string header =
      "{'descr': '" + type + "', 'fortran_order': " + order + ", 'shape': (" + shape + "), }\n";
  return Bytes::own("\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data);
}

/// A length-delimited field.
std::string field(char number, const std::string &contents) {
  std::string bytes(1, static_cast<char>(number << 3 | 2));
  size_t length = contents.size();
  for (; length > 127; length >>= 7)
    bytes += static_cast<char>(length | 128);
  return bytes + static_cast<char>(length) + contents;
}

TEST(Npy, ReadsWhatItWrites) {
  TensorData tensor{DType::Int16, {3, 1}, Bytes::own("abcdef")};
  std::string file = llvm::cantFail(encodeNpy(tensor));
  EXPECT_EQ(file.find("abcdef") % 64, 0U);
  TensorData read = llvm::cantFail(parseNpy(Bytes::own(file)));
  EXPECT_EQ(read.dtype, DType::Int16);
  EXPECT_THAT(read.shape, ElementsAre(3, 1));
  EXPECT_EQ(read.bytes.data, "abcdef");
  for (size_t length = 0; length < file.size(); ++length)
    EXPECT_NE(errorOf(parseNpy(Bytes::own(file.substr(0, length)))), "") << length;
}

TEST(Npy, ReordersColumnsAndBytes) {
  EXPECT_EQ(llvm::cantFail(parseNpy(npy("|u1", "True", "2, 3", "adbecf"))).bytes.data, "abcdef");
  EXPECT_EQ(llvm::cantFail(parseNpy(npy(">i2", "False", "2,", "badc"))).bytes.data, "abcd");
}

TEST(Npy, NamesWhatIsWrong) {
  EXPECT_THAT(errorOf(parseNpy(npy("|O", "False", "1,", "a"))), HasSubstr("'|O'"));
  EXPECT_THAT(errorOf(parseNpy(npy("<f4", "False", "-1,", ""))), HasSubstr("negative"));
  EXPECT_THAT(errorOf(parseNpy(npy("<f4", "False", "4294967296, 4294967296", ""))),
              HasSubstr("too large"));
}

TEST(Protobuf, TakesRepeatedNumbersPackedOrNot) {
  // dims: 2; data_type: int8; then int32_data.
  for (const std::string &values : {field(5, "\1\2"), "\x28\1\x28\2"s}) {
    StoredTensor tensor = llvm::cantFail(decodeTensor(Bytes::own("\x08\2\x10\3" + values)));
    EXPECT_THAT(tensor.data.shape, ElementsAre(2));
    EXPECT_EQ(tensor.data.bytes.data, "\1\2");
  }
}

TEST(Protobuf, LeavesRawDataInTheFile) {
  Bytes file = Bytes::own(field(9, "weights"));
  EXPECT_EQ(llvm::cantFail(decodeTensor(file)).data.bytes.data.end(), file.data.end());
}

TEST(Protobuf, RefusesAFieldThatIsCutShort) {
  std::string model = field(7, field(1, field(4, "Relu")));
  EXPECT_EQ(llvm::cantFail(decodeModel(Bytes::own(model))).graph.nodes[0].opType, "Relu");
  for (size_t length = 1; length < model.size(); ++length)
    EXPECT_THAT(errorOf(decodeModel(Bytes::own(model.substr(0, length)))), HasSubstr("cut short"));
}

TEST(Nesting, EndsAtTheLimitInBothFormats) {
  std::string graph;
  std::string text;
  for (int depth = 0; depth < 2000; ++depth) {
    graph = field(1, field(5, field(6, graph)));
    text += "g () => () { y = If <then_branch = ";
  }
  EXPECT_THAT(errorOf(decodeModel(Bytes::own(field(7, graph)))), HasSubstr("nested"));
  EXPECT_THAT(errorOf(parseModel(text)), HasSubstr("nested"));
}

} // namespace
} // namespace castnn::onnx
