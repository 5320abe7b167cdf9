// Maps a file into memory, and finds the folders of the library and the program. Paths are UTF-8.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_system.h"

#include <string.h>

#if !defined(CASTNN_BARE_METAL) && !defined(_WIN32)
#include <sys/stat.h>
#ifndef __wasi__
#include <dlfcn.h>
#endif
#endif

namespace CASTNN_NAMESPACE {

constexpr size_t pathBytes = 4096;

enum class Mapping : uint8_t {
  Done,
  CannotOpen,
  /// Empty, not a plain file, or too large for the address space.
  CannotMap,
};

#if defined(CASTNN_BARE_METAL)

inline Mapping mapFile(const char *, const void *&, size_t &) { return Mapping::CannotOpen; }
inline void unmapFile(const void *, size_t) {}

#elif defined(_WIN32)

inline Mapping mapFile(const char *path, const void *&data, size_t &bytes) {
  wchar_t widePath[pathBytes];
  if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, widePath, pathBytes))
    return Mapping::CannotOpen;
  const HANDLE file = CreateFileW(widePath, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE,
                                  nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE)
    return Mapping::CannotOpen;
  LARGE_INTEGER size = {};
  GetFileSizeEx(file, &size);
  if (const HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr)) {
    data = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);
    bytes = static_cast<size_t>(size.QuadPart);
    CloseHandle(mapping);
  }
  CloseHandle(file);
  return data ? Mapping::Done : Mapping::CannotMap;
}

inline void unmapFile(const void *data, size_t) { UnmapViewOfFile(data); }

/// The file that was loaded at `address`, or with null the program. Empty if unknown.
inline void modulePath(const void *address, char (&path)[pathBytes]) {
  HMODULE module = nullptr;
  if (address)
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                           GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       static_cast<const wchar_t *>(address), &module);
  wchar_t widePath[pathBytes];
  if (!GetModuleFileNameW(module, widePath, pathBytes) ||
      !WideCharToMultiByte(CP_UTF8, 0, widePath, -1, path, pathBytes, nullptr, nullptr))
    path[0] = '\0';
  for (char *c = path; *c; ++c)
    *c = *c == '\\' ? '/' : *c;
}

#elif defined(__wasi__)

/// WebAssembly maps nothing, so this reads the file.
inline Mapping mapFile(const char *path, const void *&data, size_t &bytes) {
  const int file = open(path, O_RDONLY);
  if (file < 0)
    return Mapping::CannotOpen;
  struct stat status;
  void *copy = nullptr;
  if (fstat(file, &status) == 0 && status.st_size > 0 && status.st_size <= PTRDIFF_MAX) {
    bytes = static_cast<size_t>(status.st_size);
    copy = aligned_alloc(cacheLine, static_cast<size_t>(alignUp(bytes)));
  }
  size_t done = 0;
  for (ssize_t count = 0;
       copy && (count = read(file, static_cast<char *>(copy) + done, bytes - done)) > 0;)
    done += static_cast<size_t>(count);
  close(file);
  bytes = done;
  data = copy;
  return data ? Mapping::Done : Mapping::CannotMap;
}

inline void unmapFile(const void *data, size_t) { free(const_cast<void *>(data)); }
inline void modulePath(const void *, char (&path)[pathBytes]) { path[0] = '\0'; }

#else

inline Mapping mapFile(const char *path, const void *&data, size_t &bytes) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return Mapping::CannotOpen;
  struct stat status;
  if (fstat(file, &status) == 0 && static_cast<uint64_t>(status.st_size) <= PTRDIFF_MAX) {
    bytes = static_cast<size_t>(status.st_size);
    const void *mapping = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
    data = mapping == MAP_FAILED ? nullptr : mapping;
  }
  close(file);
  return data ? Mapping::Done : Mapping::CannotMap;
}

inline void unmapFile(const void *data, size_t bytes) { munmap(const_cast<void *>(data), bytes); }

/// The absolute path of the file that Linux has mapped at `address`. Empty if unknown.
inline void mappedFilePath(const void *address, char (&path)[pathBytes]) {
  path[0] = '\0';
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (maps < 0)
    return;
  // Each line starts with START-END, and its first slash starts the path.
  auto takeFrom = [&](const char *line) {
    const auto at = reinterpret_cast<uintptr_t>(address);
    char *dash = nullptr;
    const char *slash = strchr(line, '/');
    if (slash && strtoull(line, &dash, 16) <= at && at < strtoull(dash + 1, nullptr, 16))
      memcpy(path, slash, strlen(slash) + 1);
  };
  char block[512], line[pathBytes];
  size_t length = 0;
  for (ssize_t count = 0; !path[0] && (count = read(maps, block, sizeof block)) > 0;)
    for (ssize_t i = 0; i < count; ++i) {
      if (block[i] == '\n') {
        line[length] = '\0';
        takeFrom(line);
        length = 0;
      } else if (length + 1 < sizeof line) {
        line[length++] = block[i];
      }
    }
  close(maps);
}

/// The file that was loaded at `address`, or with null the program. Empty if unknown.
inline void modulePath(const void *address, char (&path)[pathBytes]) {
  memset(path, 0, pathBytes);
  Dl_info info;
  if (!address) {
    if (readlink("/proc/self/exe", path, pathBytes - 1) < 0)
      path[0] = '\0';
  } else if (dladdr(address, &info) && info.dli_fname && info.dli_fname[0] == '/') {
    strncpy(path, info.dli_fname, pathBytes - 1);
  } else {
    // The name that it was loaded by is relative, and the working directory may have changed.
    mappedFilePath(address, path);
  }
}

#endif

} // namespace CASTNN_NAMESPACE
