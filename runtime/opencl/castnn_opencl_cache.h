// Keeps built programs in files. Whatever goes wrong here only means building from source.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_message.h"
#include "castnn_opencl_array.h"
#include "castnn_system.h"

#include <stdio.h>
#include <string.h>

#ifndef _WIN32
#include <sys/stat.h>
#endif

#ifdef _MSC_VER
#pragma warning(disable : 4996) // It would rather have fopen_s.
#endif

namespace CASTNN_NAMESPACE::cl {

/// A 128-bit hash against accidents, not against attackers: the cache is the user's own.
struct Digest {
  uint64_t low = 0xCBF29CE484222325, high = 0x9E3779B97F4A7C15;

  Digest &add(const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) {
      low = (low ^ static_cast<const unsigned char *>(data)[i]) * 0x100000001B3;
      high = ((high << 23 | high >> 41) + low) * 0xD6E8FEB86659FD93;
    }
    return *this;
  }

  Digest &add(const char *text) { return add(text, strlen(text) + 1); }

  bool operator==(const Digest &other) const { return low == other.low && high == other.high; }
};

class ProgramCache {
public:
  /// `option` is the folder, "" for no cache, or null for CASTNN_OPENCL_CACHE, else the user's
  /// usual place for caches.
  void locate(const char *option) {
    Message path(folder, sizeof folder);
    if (!option) {
      option = environmentVariable("CASTNN_OPENCL_CACHE");
      if (option && strcmp(option, "off") == 0)
        return;
    }
    auto tryBelow = [&](const char *variable, const char *below) {
      const char *base = environmentVariable(variable);
      if (path.empty() && base)
        path << base << below << "/castnn/opencl";
    };
    if (option) {
      path << option;
    } else {
#if defined(_WIN32)
      tryBelow("LOCALAPPDATA", "");
#elif defined(__APPLE__)
      tryBelow("HOME", "/Library/Caches");
#else
      tryBelow("XDG_CACHE_HOME", "");
      tryBelow("HOME", "/.cache");
#endif
    }
    if (strlen(folder) + 1 == sizeof folder) // It was cut short, and is some other folder now.
      path.clear();
  }

  bool isOn() const { return folder[0] != '\0'; }

  /// False unless the whole of what was stored under `key` is there.
  bool load(const Digest &key, Array<unsigned char> &binary) const {
    char path[pathBytes];
    FILE *file = isOn() ? fopen(pathOf(key, path).text(), "rb") : nullptr;
    if (!file)
      return false;
    Header header;
    const bool whole = fread(&header, sizeof header, 1, file) == 1 && header.key == key &&
                       header.bytes > 0 && header.bytes < maxBinaryBytes &&
                       binary.allocate(static_cast<size_t>(header.bytes)) &&
                       fread(binary.begin(), binary.size(), 1, file) == 1;
    fclose(file);
    return whole && Digest().add(binary.begin(), binary.size()) == header.contents;
  }

  /// Readers see the old file or the new one, never a part.
  void store(const Digest &key, const Array<unsigned char> &binary) {
    createFolders();
    char path[pathBytes], temporary[pathBytes];
    pathOf(key, path);
    pathOf(key, temporary) << "." << processId() << "." << reinterpret_cast<uintptr_t>(this);
    FILE *file = fopen(temporary, "wb");
    if (!file)
      return;
    const Header header = {key, Digest().add(binary.begin(), binary.size()), binary.size()};
    const bool written = fwrite(&header, sizeof header, 1, file) == 1 &&
                         fwrite(binary.begin(), binary.size(), 1, file) == 1;
    if (fclose(file) != 0 || !written || !replace(temporary, path))
      remove(temporary);
  }

private:
  struct Header {
    Digest key, contents;
    uint64_t bytes = 0;
  };
  static constexpr size_t folderBytes = 1024, pathBytes = folderBytes + 96;
  static constexpr uint64_t maxBinaryBytes = uint64_t{1} << 30;

  Message pathOf(const Digest &key, char (&path)[pathBytes]) const {
    return Message(path, sizeof path) << folder << "/" << (key.high >> 1) << ".bin";
  }

  void createFolders() {
    for (char *end = folder + 1; end[-1]; ++end) {
      const char c = *end;
      if (c != '/' && c != '\\' && c != '\0')
        continue;
      *end = '\0';
      createFolder(folder);
      *end = c;
    }
  }

#ifdef _WIN32
  static void createFolder(const char *path) { CreateDirectoryA(path, nullptr); }
  static bool replace(const char *from, const char *to) {
    return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING) != 0;
  }
#else
  static void createFolder(const char *path) { mkdir(path, 0700); }
  static bool replace(const char *from, const char *to) { return rename(from, to) == 0; }
#endif

  char folder[folderBytes] = {};
};

} // namespace CASTNN_NAMESPACE::cl
