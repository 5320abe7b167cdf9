// Hand-written plans, and a way to call a bundle made of them.
#pragma once

#include "runtime/castnn_api.h"
#include "targets/bundle/BundleWriter.h"

#include <filesystem>
#include <map>
#include <memory>

namespace castnn::toy {

/// y = 3x + 1 on `size` floats, a task for each, through weights, scratch, arena and the per-op
/// workspace. x may be y.
Plan affinePlan(WeightPool &pool, int64_t size, const std::string &target = "generic");

/// Takes int32 {flag, trips, fault}. Gives int32 [1 if flag else 2, then 10 for each trip], of
/// which there are at most 4, or reports the fault.
Plan controlPlan();

/// A new folder that is removed with the object.
struct TemporaryFolder {
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;

  std::filesystem::path path;
};

/// The message of `writeBundle`'s error, or empty.
std::string tryWrite(const BundleOptions &options, llvm::ArrayRef<Plan> plans,
                     const WeightPool &pool);

std::string readFile(const std::filesystem::path &path);
void writeFile(const std::filesystem::path &path, const std::string &text);
/// The contents of everything below a folder, by relative path.
std::map<std::string, std::string> snapshot(const std::filesystem::path &folder);

/// A bundle named "toy", built and loaded.
class Library {
public:
  Library(llvm::ArrayRef<Plan> plans, const WeightPool &pool, BundleOptions options = {});

  template <typename Result, typename... Arguments>
  Result call(const std::string &function, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(find("toy_" + function))(arguments...);
  }
  void *find(const std::string &symbol) const;

  TemporaryFolder folder;

private:
  std::unique_ptr<void, int (*)(void *)> handle;
};

class Session {
public:
  explicit Session(const Library &library, const castnn_options &options = CASTNN_OPTIONS_INIT)
      : library(library), created(library.call<castnn_status>("create", &options, &handle)) {}
  ~Session() { library.call<void>("destroy", handle); }
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;

  castnn_status run(const castnn_tensor &input, castnn_tensor &output) const {
    return library.call<castnn_status>("run_tensors", handle, &input, size_t{1}, &output,
                                       size_t{1});
  }
  /// Runs an affine plan, and tells whether it gave the right answer.
  bool computesAffine(int64_t size) const;
  std::string text(const char *function) const {
    return library.call<const char *>(function, handle);
  }
  std::string error() const { return text("error"); }

  const Library &library;
  void *handle = nullptr;
  castnn_status created;
};

template <typename T>
castnn_tensor tensorOf(std::vector<T> &data) {
  return {data.data(),
          data.size() * sizeof(T),
          std::is_same_v<T, float> ? CASTNN_FLOAT32 : CASTNN_INT32,
          1,
          {static_cast<int64_t>(data.size())}};
}

} // namespace castnn::toy
