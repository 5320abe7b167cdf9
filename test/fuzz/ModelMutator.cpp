// Mutates one protobuf field and mends the lengths around it, or one token of a text.
#include "test/fuzz/ModelMutator.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/LEB128.h"

#include <random>

using namespace llvm;

namespace castnn::fuzz {
namespace {

constexpr int64_t extremes[] = {65537,     1 << 30,         INT32_MAX,        INT32_MIN,
                                1LL << 32, (1LL << 62) + 1, INT64_MAX - 1,    INT64_MAX,
                                -65537,    INT64_MIN + 1,   (1LL << 31) + 1L, INT64_MIN};
constexpr StringLiteral floats[] = {"0.0", "-0.5", "0.5", "1e-40", "3e9", "-1e30", "inf", "nan"};
constexpr StringLiteral types[] = {"float", "double", "float16", "bfloat16", "bool",   "int8",
                                   "uint8", "int32",  "int64",   "uint64",   "string", "int4"};

std::string varint(uint64_t value) {
  std::string bytes;
  raw_string_ostream stream(bytes);
  encodeULEB128(value, stream);
  return bytes;
}

std::optional<uint64_t> takeVarint(StringRef &bytes) {
  unsigned length = 0;
  const char *error = nullptr;
  const StringRef longest = bytes.take_front(10);
  const uint64_t value = decodeULEB128(longest.bytes_begin(), &length, longest.bytes_end(), &error);
  if (error)
    return std::nullopt;
  bytes = bytes.drop_front(length);
  return value;
}

struct Field {
  uint64_t tag;
  std::string payload;

  bool isVarint() const { return tag % 8 == 0; }
  bool isDelimited() const { return tag % 8 == 2; }
  bool isFixed32() const { return tag % 8 == 5; }
};

/// Empty if `bytes` is no message.
std::vector<Field> splitFields(StringRef bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    Field field{takeVarint(bytes).value_or(0)};
    std::optional<uint64_t> length;
    if (StringRef rest = bytes; field.isVarint() && takeVarint(rest))
      length = bytes.size() - rest.size();
    else if (field.isDelimited())
      length = takeVarint(bytes);
    else if (field.isFixed32())
      length = 4;
    if (field.tag < 8 || !length || *length > bytes.size())
      return {};
    field.payload = bytes.take_front(*length);
    bytes = bytes.drop_front(*length);
    fields.push_back(std::move(field));
  }
  return fields;
}

std::string joinFields(ArrayRef<Field> fields) {
  std::string bytes;
  for (const Field &field : fields)
    bytes += varint(field.tag) + (field.isDelimited() ? varint(field.payload.size()) : "") +
             field.payload;
  return bytes;
}

/// The names and numbers of a text.
std::vector<StringRef> splitTokens(StringRef text) {
  auto isInToken = [](char c) { return isAlnum(c) || c == '_' || c == '.' || c == '-'; };
  std::vector<StringRef> tokens;
  while (!(text = text.drop_until(isInToken)).empty()) {
    tokens.push_back(text.take_while(isInToken));
    text = text.drop_front(tokens.back().size());
  }
  return tokens;
}

class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  std::string model(StringRef bytes) {
    if (oneIn(5))
      return blindly(bytes);
    return isText(bytes) ? text(bytes) : message(bytes);
  }

private:
  bool oneIn(unsigned count) { return random() % count == 0; }
  template <typename List>
  auto &anyOf(List &list) {
    return list[random() % std::size(list)];
  }
  int64_t number() { return oneIn(3) ? anyOf(extremes) : static_cast<int64_t>(random() % 12) - 3; }

  static std::string blindly(StringRef bytes);
  std::string message(StringRef bytes);
  std::string text(StringRef model);
  std::string replacement(StringRef token, ArrayRef<StringRef> tokens);

  std::mt19937 random;
};

std::string Mutator::blindly(StringRef bytes) {
  std::string buffer = bytes.str() + std::string(32, '\0');
  buffer.resize(
      LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(buffer.data()), bytes.size(), buffer.size()));
  return buffer;
}

std::string Mutator::message(StringRef bytes) {
  std::vector<Field> fields = splitFields(bytes);
  if (fields.empty())
    return blindly(bytes);
  // A long field holds more to change.
  Field *field = &anyOf(fields);
  if (Field &other = anyOf(fields); other.payload.size() > field->payload.size())
    field = &other;

  if (oneIn(24))
    fields.push_back(Field(*field));
  else if (oneIn(24))
    fields.erase(fields.begin() + (field - fields.data()));
  else if (field->isVarint())
    field->payload = varint(oneIn(3) ? random() % 32 : number());
  else if (field->isDelimited())
    field->payload = message(field->payload);
  else
    field->payload = (blindly(field->payload) + field->payload).substr(0, 4);
  return joinFields(fields);
}

std::string Mutator::replacement(StringRef token, ArrayRef<StringRef> tokens) {
  if (int64_t ignored = 0; !token.getAsInteger(10, ignored) && !oneIn(16))
    return itostr(number()) + (oneIn(8) ? ", " + token.str() : "");
  if (double ignored = 0; !token.getAsDouble(ignored))
    return anyOf(floats).str();
  if (is_contained(types, token))
    return anyOf(types).str();
  return oneIn(8) ? "" : anyOf(tokens).str();
}

std::string Mutator::text(StringRef model) {
  const std::vector<StringRef> tokens = splitTokens(model);
  if (tokens.empty())
    return blindly(model);
  // Most changes to a name give a model that is refused at once.
  StringRef token = anyOf(tokens);
  for (int tries = 0; tries < 3 && !isDigit(token.back()); ++tries)
    token = anyOf(tokens);
  const std::string other = replacement(token, tokens);

  // Sizes and types must often agree, so a token may change wherever it stands.
  const bool everywhere = oneIn(3);
  std::string result = model.str();
  for (StringRef each : reverse(tokens))
    if (everywhere ? each == token : each.data() == token.data())
      result.replace(each.data() - model.data(), each.size(), other);
  return result;
}

} // namespace

std::string mutateModel(StringRef model, unsigned seed) { return Mutator(seed).model(model); }

} // namespace castnn::fuzz
