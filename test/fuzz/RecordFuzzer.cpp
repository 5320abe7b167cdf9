// A tuning record is refused, or survives being saved.
#include "targets/tuning/TuningRecord.h"
#include "test/fuzz/Fuzzer.h"

#include "llvm/Support/FormatVariadic.h"

using namespace castnn;
using namespace castnn::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  llvm::Expected<TuningRecord> record = parseTuningRecord(asText(data, size));
  if (isRefusal(record))
    return 0;
  llvm::Expected<TuningRecord> again =
      parseTuningRecord(llvm::formatv("{0}", llvm::json::Value(toJson(*record))).str());
  require(!isRefusal(again) && *again == *record, "a saved record reads the same");
  return 0;
}
