// Builds messages in a fixed buffer, without the heap or printf.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_config.h"

#include <stddef.h>
#include <stdint.h>

namespace CASTNN_NAMESPACE {

/// Text that is always terminated. What does not fit is dropped, and the text then ends in "...".
class Message {
public:
  Message() = default;
  Message(char *buffer, size_t capacity) : buffer(buffer), capacity(capacity) { clear(); }

  const char *text() const { return buffer; }
  bool empty() const { return length == 0; }

  Message &clear() {
    length = 0;
    buffer[0] = '\0';
    return *this;
  }

  CASTNN_NOINLINE Message &operator<<(const char *text) {
    for (; *text && length + 1 < capacity; ++text)
      buffer[length++] = *text;
    if (*text)
      markCut();
    buffer[length] = '\0';
    return *this;
  }

  CASTNN_NOINLINE Message &operator<<(unsigned long long number) {
    char digits[sizeof "18446744073709551615"];
    char *first = digits + sizeof digits;
    *--first = '\0';
    do
      *--first = static_cast<char>('0' + number % 10);
    while (number /= 10);
    return *this << first;
  }

  Message &operator<<(long long number) {
    const auto bits = static_cast<unsigned long long>(number);
    return number < 0 ? *this << "-" << 0 - bits : *this << bits;
  }

  Message &operator<<(int number) { return *this << static_cast<long long>(number); }
  Message &operator<<(long number) { return *this << static_cast<long long>(number); }
  Message &operator<<(unsigned number) { return *this << static_cast<unsigned long long>(number); }
  Message &operator<<(unsigned long number) {
    return *this << static_cast<unsigned long long>(number);
  }

private:
  /// The dots replace whole characters, so that the text stays valid UTF-8.
  void markCut() {
    size_t first = length - 3;
    while (first > 0 && (buffer[first] & 0xC0) == 0x80)
      --first;
    while (first < length)
      buffer[first++] = '.';
  }

  char *buffer = nullptr;
  size_t capacity = 0;
  size_t length = 0;
};

} // namespace CASTNN_NAMESPACE
