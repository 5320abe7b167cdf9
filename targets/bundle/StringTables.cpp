#include "targets/bundle/StringTables.h"

#include "runtime/castnn_dictionary.h"
#include "targets/bundle/Bundle.h"
#include "targets/bundle/SourceText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {

/// C has no literal for the least one.
static std::string integerSource(int64_t value) {
  return value == INT64_MIN ? "INT64_MIN" : std::to_string(value);
}

bool holdsStrings(const TensorInfo &tensor) { return tensor.dtype == CASTNN_STRING; }

std::string packDictionary(llvm::ArrayRef<llvm::StringRef> strings) {
  std::vector<uint32_t> words = {static_cast<uint32_t>(strings.size()), 0};
  std::vector<uint32_t> slots(2 * strings.size());
  std::string characters;
  for (auto [id, text] : llvm::enumerate(strings)) {
    characters += text.str() + '\0';
    words.push_back(characters.size());
    const uint32_t hash = castnn_runtime::hashOf({text.data(), text.size()});
    size_t slot = castnn_runtime::firstSlot(hash, slots.size());
    while (slots[slot] != 0)
      slot = castnn_runtime::nextSlot(slot, slots.size());
    slots[slot] = id + 1;
  }
  llvm::append_range(words, slots);
  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  llvm::support::endian::write(os, llvm::ArrayRef(words), llvm::endianness::little);
  return bytes + characters;
}

std::string printStrings(llvm::raw_ostream &os, const BundleModel &model) {
  std::vector<std::string> offsets;
  for (const BundleVariant &variant : model.variants)
    if (variant.plan->dictionary)
      offsets.push_back(std::to_string(variant.plan->dictionary->offset));
  if (offsets.empty())
    return "nullptr";
  const std::string suffix = std::to_string(model.firstPlan);
  printArray(os, "uint64_t", "dictionaries" + suffix, offsets);
  os << llvm::formatv("constexpr Strings strings{0} = {{runWithStrings, dictionaries{0}};\n",
                      suffix);
  return "&strings" + suffix;
}

std::string metadataSymbol(const BundleModel &model) {
  return "metadata" + std::to_string(model.firstPlan);
}

void printMetadata(llvm::raw_ostream &os, const BundleModel &model) {
  const std::string symbol = metadataSymbol(model);
  int longTexts = 0;
  auto stringOf = [&](const std::string &text) {
    // C++ promises no longer literals, and an alphabet for Chinese may be.
    constexpr size_t longestLiteral = 65000;
    std::string characters = cStringLiteral(text);
    if (text.size() > longestLiteral) {
      characters = symbol + "Text" + std::to_string(longTexts++);
      os << "constexpr char " << characters << "[] = {";
      for (const char c : text)
        os << "'\\x" << llvm::toHex(llvm::StringRef(&c, 1)) << "', ";
      os << "0};\n";
    }
    return "{" + characters + ", " + std::to_string(text.size()) + "}";
  };
  const Metadata &metadata = model.variants.front().plan->metadata;
  std::vector<std::string> properties, fields;
  for (const auto &[key, value] : metadata.properties) {
    const std::string keySource = stringOf(key);
    properties.push_back("{" + keySource + ", " + stringOf(value) + "}");
  }
  for (const MetadataText &text : metadataTexts)
    fields.push_back(stringOf(metadata.*text.member));
  llvm::append_values(fields, integerSource(metadata.version), std::to_string(properties.size()),
                      printArray(os, "castnn_key_value", symbol + "Properties", properties));
  os << "constexpr castnn_model_metadata " << symbol << " = {\n    " << llvm::join(fields, ", ")
     << "};\n";
}

std::string maxBytesSource(const TensorInfo &tensor) {
  if (holdsStrings(tensor))
    return llvm::formatv("({0} * sizeof(castnn_string))", llvm::product_of(tensor.shape));
  // A 32-bit machine can still run a decoder whose logits for all tokens would pass its memory.
  const int64_t bytes = maxBytes(tensor);
  return bytes <= UINT32_MAX
             ? std::to_string(bytes)
             : llvm::formatv("(SIZE_MAX > UINT32_MAX ? {0} : SIZE_MAX)", bytes).str();
}

std::string labelsSource(llvm::ArrayRef<Label> labels) {
  auto sourceOf = [](const Label &label) {
    const auto *text = std::get_if<std::string>(&label);
    return text ? cStringLiteral(*text) : integerSource(std::get<int64_t>(label));
  };
  return "{" + llvm::join(llvm::map_range(labels, sourceOf), ", ") + "}";
}

} // namespace castnn
