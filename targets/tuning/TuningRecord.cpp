// Reads and writes tuning records.
#include "targets/tuning/TuningRecord.h"

#include "compiler/support/JsonFile.h"

#include <cmath>

namespace json = llvm::json;

namespace castnn {

constexpr int64_t recordFormat = 1;

template <typename T>
static json::Object toObject(const std::map<std::string, T> &entries) {
  json::Object object;
  for (const auto &[key, value] : entries)
    object[key] = value;
  return object;
}

json::Object toJson(const TuningRecord &record) {
  json::Object object{{"format", recordFormat},
                      {"target", record.target},
                      {"device", jsonText(record.device)},
                      {"variants", toObject(record.variants)}};
  json::Object seconds;
  for (const auto &[layer, times] : record.seconds)
    seconds[layer] = toObject(times);
  if (!seconds.empty())
    object["seconds"] = std::move(seconds);
  return object;
}

llvm::Expected<TuningRecord> parseTuningRecord(llvm::StringRef text) {
  llvm::Expected<json::Object> object = parseJsonObject(text);
  if (!object)
    return object.takeError();
  if (!object->get("variants") || !object->get("target"))
    return llvm::createStringError("not a tuning record; `castnn tune` writes one");
  if (!object->getInteger("format"))
    return llvm::createStringError("\"format\" must be a whole number");
  if (object->getInteger("format") != recordFormat)
    return llvm::createStringError(
        "the tuning record is from another release of castnn; run `castnn tune` again");

  TuningRecord record{.device = object->getString("device").value_or("").str()};
  const json::Value value(std::move(*object));
  json::Path::Root root("record");
  json::ObjectMapper fields(value, root);
  if (!fields.map("target", record.target) || !fields.map("variants", record.variants) ||
      !fields.mapOptional("seconds", record.seconds))
    return root.getError();
  for (const auto &[layer, times] : record.seconds)
    for (const double seconds : llvm::make_second_range(times))
      if (!std::isfinite(seconds) || seconds <= 0)
        return llvm::createStringError("the times of \"" + layer + "\" must be above zero");
  return record;
}

llvm::Expected<TuningRecord> loadTuningRecord(llvm::StringRef path) {
  return parseFile(path, parseTuningRecord);
}

llvm::Expected<TuningRecord> loadTuningRecordFor(llvm::StringRef target, llvm::StringRef path) {
  llvm::Expected<TuningRecord> record = path.empty() ? TuningRecord() : loadTuningRecord(path);
  if (record && record->target != target)
    return TuningRecord();
  return record;
}

} // namespace castnn
