// Reads and writes tuning records.
#include "targets/opencl/schedule/TuningRecord.h"

#include "targets/opencl/schedule/JsonFile.h"

namespace castnn::opencl {

constexpr int64_t recordFormat = 1;

llvm::json::Object toJson(const TuningRecord &record) {
  llvm::json::Object variants;
  for (const auto &[layer, variant] : record.variants)
    variants[layer] = variant;
  return llvm::json::Object{{"format", recordFormat},
                            {"target", "opencl"},
                            {"device", llvm::json::fixUTF8(record.device)},
                            {"variants", std::move(variants)}};
}

llvm::Expected<TuningRecord> parseTuningRecord(llvm::StringRef json) {
  llvm::Expected<llvm::json::Object> object = parseJsonObject(json);
  if (!object)
    return object.takeError();
  const llvm::json::Object *variants = object->getObject("variants");
  if (!variants || object->getString("target") != "opencl")
    return llvm::createStringError("not a tuning record for the opencl target");
  if (object->getInteger("format") != recordFormat)
    return llvm::createStringError(
        "the tuning record is from another release of castnn; run `castnn tune` again");
  TuningRecord record{.device = object->getString("device").value_or("").str()};
  for (const auto &[layer, variant] : *variants) {
    const std::optional<llvm::StringRef> name = variant.getAsString();
    if (!name)
      return llvm::createStringError("the variant of \"" + layer.str() + "\" must be a string");
    record.variants[layer.str()] = name->str();
  }
  return record;
}

llvm::Expected<TuningRecord> loadTuningRecord(llvm::StringRef path) {
  return parseFile(path, parseTuningRecord);
}

} // namespace castnn::opencl
