// What the sessions of a process must agree on, since they share a driver: one at a time starts it,
// and it does not survive a fork.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_api.h"
#include "castnn_message.h"
#include "castnn_system.h"

#if defined(__linux__)
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#elif !defined(_WIN32)
#include <pthread.h>
#endif

namespace CASTNN_NAMESPACE::cl {

inline castnn_status explainFork(Message &error) {
  error << "this process was forked from one that had started OpenCL, and drivers do not survive a "
           "fork; fork before the first OpenCL session, or start the process with exec (in Python, "
           "with the 'spawn' method)";
  return CASTNN_DEVICE_ERROR;
}

// A `DriverStart` keeps other threads from starting the driver, from `claim` until it is destroyed:
// PoCL hands out half-made devices to the second. `claim` gives false in a forked child of a
// process that has called it.

#if defined(__linux__)

/// Bundles share no symbol, and may be unloaded, so the kernel keeps this state for them all. The
/// lock is on the process's list of mappings. The claim is an empty mapping named after the
/// process, which a fork inherits and an exec drops.
class DriverStart {
public:
  DriverStart() = default;
  DriverStart(const DriverStart &) = delete;
  DriverStart &operator=(const DriverStart &) = delete;

  ~DriverStart() {
    if (!mappings)
      return;
    flock(fileno(mappings), LOCK_UN); // Closing is not enough if a fork has copied the descriptor.
    fclose(mappings);
  }

  [[nodiscard]] bool claim() {
    if (!(mappings = fopen("/proc/self/maps", "re")))
      return true;
    while (flock(fileno(mappings), LOCK_EX) != 0 && errno == EINTR) {
    }
    for (char line[256]; fgets(line, sizeof line, mappings);)
      if (const char *name = strstr(line, claimName))
        return strtoll(name + sizeof claimName - 1, nullptr, 10) == processId();
    addClaim();
    return true;
  }

private:
  /// Bundles of all releases must use this same name.
  static constexpr char claimName[] = "castnn-started-opencl-in-process-";

  static void addClaim() {
    constexpr unsigned closeOnExec = 1;
    char name[64];
    Message(name, sizeof name) << claimName << processId();
    const auto file = static_cast<int>(syscall(SYS_memfd_create, name, closeOnExec));
    if (file < 0)
      return;
    static_cast<void>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file, 0));
    close(file);
  }

  FILE *mappings = nullptr;
};

#elif defined(_WIN32)

/// A mutex named after the process serves all its bundles.
class DriverStart {
public:
  DriverStart() = default;
  DriverStart(const DriverStart &) = delete;
  DriverStart &operator=(const DriverStart &) = delete;

  ~DriverStart() {
    if (!mutex)
      return;
    ReleaseMutex(mutex);
    CloseHandle(mutex);
  }

  [[nodiscard]] bool claim() {
    char name[64];
    Message(name, sizeof name) << "castnn-starts-opencl-in-process-" << processId();
    mutex = CreateMutexA(nullptr, FALSE, name);
    if (mutex)
      WaitForSingleObject(mutex, INFINITE);
    return true;
  }

private:
  HANDLE mutex = nullptr;
};

#else

/// Other systems have no place for this state but the bundle's own globals.
class DriverStart {
public:
  DriverStart() = default;
  DriverStart(const DriverStart &) = delete;
  DriverStart &operator=(const DriverStart &) = delete;

  ~DriverStart() {
    if (isLocked)
      pthread_mutex_unlock(&mutex);
  }

  [[nodiscard]] bool claim() {
    // This comes first, since a fork may have copied the mutex while it was locked.
    const pid_t earlier = __sync_val_compare_and_swap(&claimant, 0, getpid());
    isLocked = earlier == 0 || earlier == getpid();
    if (isLocked)
      pthread_mutex_lock(&mutex);
    return isLocked;
  }

private:
  static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static inline pid_t claimant = 0;
  bool isLocked = false;
};

#endif

} // namespace CASTNN_NAMESPACE::cl
