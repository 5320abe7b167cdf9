// What `--conv-algorithm` asks for: nothing, one algorithm, or a family.
#pragma once

#include "dialects/enums/Algorithm.h"

#include <vector>

namespace castnn {

class ConvRequest {
public:
  /// Leaves the choice to the cost model.
  ConvRequest() = default;
  static std::optional<ConvRequest> parse(llvm::StringRef name);
  /// All that `parse` takes.
  static std::vector<llvm::StringRef> names();

  llvm::StringRef name() const;
  bool isAuto() const { return !named && !anyWinograd; }
  /// `direct` asks for any fast algorithm but Winograd's.
  bool asksFor(Algorithm algorithm) const;
  bool asksForWinograd() const { return anyWinograd || (named && isWinograd(*named)); }
  bool is(Algorithm algorithm) const { return named == algorithm; }

private:
  std::optional<Algorithm> named;
  bool anyWinograd = false;
};

} // namespace castnn
