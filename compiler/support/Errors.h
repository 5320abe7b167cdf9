// Makes `llvm::Error`s and passes them up.
#pragma once

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {

template <typename... Arguments>
llvm::Error makeError(const char *format, Arguments &&...arguments) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Arguments>(arguments)...).str());
}

/// `error` with "`place`: " before its message; success stays as it is.
inline llvm::Error errorAt(const llvm::Twine &place, llvm::Error error) {
  if (!error)
    return error;
  return llvm::createStringError(place + ": " + llvm::toString(std::move(error)));
}

template <typename T>
llvm::Expected<T> errorAt(const llvm::Twine &place, llvm::Expected<T> result) {
  if (!result)
    return errorAt(place, result.takeError());
  return result;
}

namespace detail {
inline llvm::Error errorOf(llvm::Error &result) { return std::move(result); }
inline void valueOf(llvm::Error &) {}
template <typename T>
llvm::Error errorOf(llvm::Expected<T> &result) {
  return result.takeError();
}
template <typename T>
T valueOf(llvm::Expected<T> &result) {
  return std::move(*result);
}
} // namespace detail

} // namespace castnn

/// The value of an `Expected`. If that, or an `Error`, has failed, returns its error instead.
#define TRY(...)                                                                                   \
  ({                                                                                               \
    auto tried = (__VA_ARGS__);                                                                    \
    if (llvm::Error triedError = ::castnn::detail::errorOf(tried))                                 \
      return triedError;                                                                           \
    ::castnn::detail::valueOf(tried);                                                              \
  })
