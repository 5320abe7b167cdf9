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
      buffer[length - 1] = buffer[length - 2] = buffer[length - 3] = '.';
    buffer[length] = '\0';
    return *this;
  }

  CASTNN_NOINLINE Message &operator<<(long long number) {
    char digits[21];
    char *first = digits + sizeof digits;
    *--first = '\0';
    auto rest = static_cast<unsigned long long>(number);
    if (number < 0)
      rest = 0 - rest;
    do
      *--first = static_cast<char>('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
      *--first = '-';
    return *this << first;
  }

  Message &operator<<(int number) { return *this << static_cast<long long>(number); }
  Message &operator<<(long number) { return *this << static_cast<long long>(number); }
  Message &operator<<(unsigned number) { return *this << static_cast<long long>(number); }
  Message &operator<<(unsigned long number) { return *this << static_cast<long long>(number); }
  Message &operator<<(unsigned long long number) { return *this << static_cast<long long>(number); }

private:
  char *buffer = nullptr;
  size_t capacity = 0;
  size_t length = 0;
};

} // namespace CASTNN_NAMESPACE
