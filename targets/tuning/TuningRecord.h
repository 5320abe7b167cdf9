// The variants that `castnn tune` found fastest, and their JSON form. Free of MLIR.
#pragma once

#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

#include <map>

namespace castnn {

/// Says which of its algorithm's schedules an operation has, where there is a choice.
constexpr llvm::StringLiteral scheduleAttrName = "schedule";

struct TuningRecord {
  /// As `--target` names it.
  std::string target;
  /// For people: where it was measured.
  std::string device;
  /// From a layer's key to a variant's name. A name only picks among the variants that apply, so a
  /// stale or edited record can cost speed and nothing else.
  std::map<std::string, std::string> variants;
  /// By layer and variant, the positive times behind those choices. They only explain.
  std::map<std::string, std::map<std::string, double>> seconds;

  /// Moves the one of `candidates` that the record names for a layer, if any, to the front.
  void putFirst(const std::string &key, auto &candidates) const {
    const auto entry = variants.find(key);
    const auto tuned = llvm::find_if(candidates, [&](const auto &candidate) {
      return entry != variants.end() && candidate.name() == entry->second;
    });
    if (tuned != candidates.end())
      std::rotate(candidates.begin(), tuned, tuned + 1);
  }

  bool operator==(const TuningRecord &) const = default;
};

llvm::json::Object toJson(const TuningRecord &record);
llvm::Expected<TuningRecord> parseTuningRecord(llvm::StringRef json);
llvm::Expected<TuningRecord> loadTuningRecord(llvm::StringRef path);

/// The record at `path`. It is empty if there is no path, or if the record is another target's.
llvm::Expected<TuningRecord> loadTuningRecordFor(llvm::StringRef target, llvm::StringRef path);

} // namespace castnn
