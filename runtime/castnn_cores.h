// Counts the cores that the process may use, by its affinity and its control group's quota.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_message.h"
#include "castnn_threads.h"

#include <string.h>

namespace CASTNN_NAMESPACE {

#ifdef __linux__

/// /proc/self/cgroup may have a dozen lines, each with a container's long path.
constexpr size_t controlFileBytes = 4096;

/// Reads the start of a file as a string, which is empty on failure.
inline char *readControlFile(const char *folder, const char *name, char (&text)[controlFileBytes]) {
  Message(text, controlFileBytes) << folder << name;
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  ssize_t length = 0;
  if (file >= 0) {
    length = read(file, text, controlFileBytes - 1);
    close(file);
  }
  text[length > 0 ? length : 0] = '\0';
  return text;
}

/// Lowers `cores` to the quota of a group and of each group above it, rounded up.
inline int64_t limitByGroup(int64_t cores, const char *root, const char *mount, const char *group) {
  char folder[controlFileBytes], text[controlFileBytes];
  Message path(folder, sizeof folder);
  const size_t mountLength = strlen((path << root << mount).text());
  path << group;
  for (char *end = folder + strlen(folder); end; end = strrchr(folder + mountLength, '/')) {
    *end = '\0';
    char *rest = nullptr;
    int64_t quota = strtoll(readControlFile(folder, "/cpu.max", text), &rest, 10);
    if (rest == text) { // Version 1 keeps the two numbers in two files.
      quota = strtoll(readControlFile(folder, "/cpu.cfs_quota_us", text), nullptr, 10);
      rest = readControlFile(folder, "/cpu.cfs_period_us", text);
    }
    const int64_t period = strtoll(rest, nullptr, 10);
    if (quota > 0 && period > 0)
      cores = smaller(cores, ((quota - 1) / period) + 1);
  }
  return cores;
}

/// `root` is the folder that holds /proc and /sys.
inline int64_t limitByQuota(int64_t cores, const char *root) {
  char groups[controlFileBytes];
  char *position = nullptr;
  // Each line is NUMBER:CONTROLLERS:GROUP, and version 2 names no controllers.
  for (char *line = strtok_r(readControlFile(root, "/proc/self/cgroup", groups), "\n", &position);
       line; line = strtok_r(nullptr, "\n", &position)) {
    const char *group = strstr(line, ":/");
    if (group && strstr(line, "::/"))
      cores = limitByGroup(cores, root, "/sys/fs/cgroup", group + 1);
    else if (group && (strstr(line, "cpu:/") || strstr(line, ":cpu,")))
      cores = limitByGroup(cores, root, "/sys/fs/cgroup/cpu", group + 1);
  }
  return cores;
}

#endif

inline int32_t usableCores() {
  int64_t cores = 0;
#ifdef _WIN32
  DWORD_PTR process = 0, system = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
  for (; process; process &= process - 1)
    ++cores;
  if (cores == 0) // The process spans several processor groups.
    cores = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
#elif defined(__linux__)
  cpu_set_t allowed;
  cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                              : sysconf(_SC_NPROCESSORS_ONLN);
  cores = limitByQuota(cores, "");
#else
  cores = sysconf(_SC_NPROCESSORS_ONLN);
#endif
  return cores > 0 ? static_cast<int32_t>(cores) : 1;
}

} // namespace CASTNN_NAMESPACE
