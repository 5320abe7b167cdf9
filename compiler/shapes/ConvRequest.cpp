#include "compiler/shapes/ConvRequest.h"

namespace castnn {

constexpr llvm::StringLiteral automatic = "auto", winogradFamily = "winograd";

std::optional<ConvRequest> ConvRequest::parse(llvm::StringRef name) {
  if (!llvm::is_contained(names(), name))
    return std::nullopt;
  ConvRequest request;
  request.named = enumNamed<Algorithm>(name);
  request.anyWinograd = name == winogradFamily;
  return request;
}

std::vector<llvm::StringRef> ConvRequest::names() {
  std::vector<llvm::StringRef> all = {automatic, winogradFamily};
  for (auto [number, name] : llvm::enumerate(namesOf(Algorithm())))
    if (isConvAlgorithm(static_cast<Algorithm>(number)))
      all.push_back(name);
  return all;
}

llvm::StringRef ConvRequest::name() const {
  if (named)
    return nameOf(*named);
  return anyWinograd ? winogradFamily : automatic;
}

bool ConvRequest::asksFor(Algorithm algorithm) const {
  if (is(Algorithm::Direct))
    return !isWinograd(algorithm) && algorithm != Algorithm::Plain;
  return is(algorithm) || (anyWinograd && isWinograd(algorithm));
}

} // namespace castnn
