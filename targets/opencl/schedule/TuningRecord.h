// The variants that `castnn tune` found fastest, and their JSON form. Free of MLIR.
#pragma once

#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

#include <map>

namespace castnn::opencl {

struct TuningRecord {
  /// For people: where it was measured.
  std::string device;
  /// From a layer's key to a variant's name. A name only picks among the variants that apply, so a
  /// stale or edited record can cost speed and nothing else.
  std::map<std::string, std::string> variants;
};

llvm::json::Object toJson(const TuningRecord &record);
llvm::Expected<TuningRecord> parseTuningRecord(llvm::StringRef json);
llvm::Expected<TuningRecord> loadTuningRecord(llvm::StringRef path);

} // namespace castnn::opencl
