// Tensors of strings in the driver's files, where each string is its length, as a uint32, and then
// its bytes. Bundles of release 0.1.0 have none.
#pragma once

#include "buffers.h"

#ifdef CASTNN_API_2
static size_t elementCount(const castnn_tensor *tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis)
    count *= (size_t)tensor->dims[axis];
  return count;
}

/// No string has a 0 after it, and the last ends where an unreadable page starts.
static void loadStrings(const char *name, FILE *file, const Buffer *buffer) {
  castnn_string *strings = (castnn_string *)buffer->data;
  const size_t count = buffer->bytes / sizeof *strings;
  fseek(file, 0, SEEK_END);
  const Buffer characters = allocate((size_t)ftell(file) - count * sizeof(uint32_t), AtEnd);
  rewind(file);
  char *next = (char *)characters.data;
  for (size_t k = 0; k < count; ++k) {
    uint32_t length;
    if (fread(&length, sizeof length, 1, file) != 1 || fread(next, 1, length, file) != length)
      fail(name, "cannot be read");
    strings[k] = (castnn_string){length ? next : NULL, length};
    next += length;
  }
  mprotect(characters.pages, characters.pageBytes, PROT_READ);
}

static void storeStrings(const char *name, FILE *file, const castnn_tensor *tensor,
                         const Buffer *ofFirstRun) {
  const castnn_string *strings = tensor->data, *first = (castnn_string *)ofFirstRun->data;
  for (size_t k = 0; k < elementCount(tensor); ++k) {
    const uint32_t length = (uint32_t)strings[k].size;
    if (first[k].size != length || (length && memcmp(first[k].data, strings[k].data, length)))
      fail(name, "two runs gave different strings");
    fwrite(&length, sizeof length, 1, file);
    if (length)
      fwrite(strings[k].data, 1, length, file);
  }
}
#else
enum { CASTNN_STRING = 8 };
#define loadStrings(name, ...) fail(name, "holds strings")
#define storeStrings(name, ...) fail(name, "holds strings")
#endif
