// A device profile is refused, or survives being saved and gives each layer a way to run.
#include "targets/opencl/schedule/Variants.h"
#include "test/fuzz/Fuzzer.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace castnn::fuzz;
using namespace castnn::opencl;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  llvm::Expected<DeviceProfile> profile = parseProfile(asText(data, size));
  if (isRefusal(profile))
    return 0;
  llvm::Expected<DeviceProfile> again =
      parseProfile(llvm::formatv("{0}", llvm::json::Value(toJson(*profile))).str());
  require(!isRefusal(again) && *again == *profile, "a saved profile reads the same");

  const Layer convolution{.gemm = {.rows = 196, .columns = 64, .depth = 576, .gathers = true},
                          .images = 1,
                          .height = 14,
                          .width = 14};
  const std::vector<Variant> variants = rankVariants(convolution, *profile);
  require(!variants.empty() && std::isfinite(variants.back().microseconds),
          "there are variants, and each has a cost");
  return 0;
}
