// Buffers between unreadable pages, for the programs that run the bundle `net`.
#pragma once

#define _DEFAULT_SOURCE
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __wasi__
// WebAssembly protects no page, so only the filler shows a stray access.
#define MAP_FAILED NULL
#define mmap(address, bytes, ...) aligned_alloc(4096, bytes)
#define munmap(address, bytes) ((void)(bytes), free(address))
#define mprotect(address, ...) protectNothing(address)
static int protectNothing(const void *address) { return address == NULL; }
#else
#include <sys/mman.h>
#endif

enum { Filler = 0xFF }; // As a float it is NaN, so reading it by mistake spoils the result.

typedef enum { AtStart, AtEnd } Placement;

/// Whole pages between two unreadable ones. All that is not `data` holds the filler.
typedef struct {
  unsigned char *pages, *data;
  size_t pageBytes, bytes;
} Buffer;

static void fail(const char *file, const char *why) {
  fprintf(stderr, "%s: %s\n", file, why);
  exit(1);
}

static Buffer allocate(size_t bytes, Placement placement) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t pageBytes = (bytes + 256 + page - 1) / page * page;
  unsigned char *region =
      mmap(NULL, pageBytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region == MAP_FAILED || mprotect(region + page, pageBytes, PROT_READ | PROT_WRITE))
    fail("mmap", "no memory");
  unsigned char *pages = memset(region + page, Filler, pageBytes);
  return (Buffer){pages, placement == AtEnd ? pages + pageBytes - bytes : pages, pageBytes, bytes};
}

static inline void release(const Buffer *buffer) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  munmap(buffer->pages - page, buffer->pageBytes + 2 * page);
}

static void checkFiller(const char *name, const Buffer *buffer) {
  const unsigned char *spare =
      buffer->data == buffer->pages ? buffer->pages + buffer->bytes : buffer->pages;
  for (size_t i = 0; i < buffer->pageBytes - buffer->bytes; ++i)
    if (spare[i] != Filler)
      fail(name, "the run wrote outside the buffer");
}

// Outputs whose size depends on the data leave the end of their buffer unused.
static size_t filledBytes(const castnn_tensor *tensor) {
  static const unsigned char bitsOfType[] = {
      [1] = 32,  [2] = 8,   [3] = 8,   [4] = 16,  [5] = 16, [6] = 32, [7] = 64, [9] = 8,  [10] = 16,
      [11] = 64, [12] = 32, [13] = 64, [16] = 16, [17] = 8, [18] = 8, [19] = 8, [20] = 8, [21] = 4,
      [22] = 4,  [23] = 4,  [24] = 8,  [25] = 2,  [26] = 2, [27] = 6, [28] = 6};
  size_t bits = bitsOfType[tensor->dtype];
  for (int axis = 0; axis < tensor->rank; ++axis)
    bits *= (size_t)tensor->dims[axis];
  return (bits + 7) / 8;
}
