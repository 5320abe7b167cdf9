// Atomics, threads and sleeping, on POSIX systems and Windows, without the C++ library.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_system.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif
#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#endif

namespace CASTNN_NAMESPACE {

/// All operations are sequentially consistent, except that `publish` only releases.
class Atomic {
public:
#ifdef __GNUC__
  uint32_t load() const { return __atomic_load_n(&stored, __ATOMIC_SEQ_CST); }
  void publish(uint32_t value) { __atomic_store_n(&stored, value, __ATOMIC_RELEASE); }
  /// Returns the new value.
  uint32_t add(uint32_t amount) { return __atomic_add_fetch(&stored, amount, __ATOMIC_SEQ_CST); }
  bool replace(uint32_t expected, uint32_t value) {
    return __atomic_compare_exchange_n(&stored, &expected, value, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
  }

private:
  uint32_t stored = 0;
#else
#ifdef CASTNN_X86_64
  uint32_t load() const {
    const long value = stored;
    _ReadWriteBarrier();
    return static_cast<uint32_t>(value);
  }
#else
  uint32_t load() const { return static_cast<uint32_t>(_InterlockedOr(&stored, 0)); }
#endif
  void publish(uint32_t value) { _InterlockedExchange(&stored, static_cast<long>(value)); }
  uint32_t add(uint32_t amount) {
    return static_cast<uint32_t>(_InterlockedExchangeAdd(&stored, static_cast<long>(amount))) +
           amount;
  }
  bool replace(uint32_t expected, uint32_t value) {
    const auto old = static_cast<long>(expected);
    return _InterlockedCompareExchange(&stored, static_cast<long>(value), old) == old;
  }

private:
  mutable volatile long stored = 0;
#endif
};

/// One turn of a spinning loop: some tens of nanoseconds.
inline void pauseBriefly() {
#ifdef _MSC_VER
  YieldProcessor();
#elif defined(__x86_64__) || defined(__i386__)
  __asm__ volatile("pause");
#elif defined(__aarch64__)
  __asm__ volatile("isb"); // `yield` takes no time on most cores.
#endif
}

#ifdef _WIN32

inline void yieldCore() { SwitchToThread(); }

/// A mutex with a condition variable.
class Monitor {
public:
  void lock() { AcquireSRWLockExclusive(&mutex); }
  void unlock() { ReleaseSRWLockExclusive(&mutex); }
  void wait() { SleepConditionVariableSRW(&condition, &mutex, INFINITE, 0); }
  void wakeAll() { WakeAllConditionVariable(&condition); }
  void destroy() {}

private:
  SRWLOCK mutex = SRWLOCK_INIT;
  CONDITION_VARIABLE condition = CONDITION_VARIABLE_INIT;
};

class Thread {
public:
  /// Returns 0, or the system's error number.
  template <void (*Body)(void *)>
  int start(void *argument) {
    handle = CreateThread(nullptr, 0, enter<Body>, argument, 0, nullptr);
    return handle ? 0 : static_cast<int>(GetLastError());
  }

  void join() {
    WaitForSingleObject(handle, INFINITE);
    CloseHandle(handle);
  }

private:
  template <void (*Body)(void *)>
  static DWORD WINAPI enter(void *argument) {
    Body(argument);
    return 0;
  }

  HANDLE handle;
};

#else

inline void yieldCore() { sched_yield(); }

/// A mutex with a condition variable.
class Monitor {
public:
  void lock() { pthread_mutex_lock(&mutex); }
  void unlock() { pthread_mutex_unlock(&mutex); }
  void wait() { pthread_cond_wait(&condition, &mutex); }
  void wakeAll() { pthread_cond_broadcast(&condition); }
  void destroy() {
    pthread_cond_destroy(&condition);
    pthread_mutex_destroy(&mutex);
  }

private:
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
};

class Thread {
public:
  /// Returns 0, or the system's error number.
  template <void (*Body)(void *)>
  int start(void *argument) {
    pthread_attr_t attributes;
    if (const int error = pthread_attr_init(&attributes))
      return error;
    // musl's default stack is too small for kernels built without optimisation.
    constexpr size_t smallestStack = size_t{512} << 10;
    size_t stack = 0;
    pthread_attr_getstacksize(&attributes, &stack);
    if (stack < smallestStack)
      pthread_attr_setstacksize(&attributes, smallestStack);

    // The program's signals are for its own threads. Faults and profilers still get through.
    sigset_t blocked, previous;
    sigfillset(&blocked);
    constexpr int passed[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF};
    for (const int number : passed)
      sigdelset(&blocked, number);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    const int error = pthread_create(&handle, &attributes, enter<Body>, argument);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    pthread_attr_destroy(&attributes);
    return error;
  }

  void join() const { pthread_join(handle, nullptr); }

private:
  template <void (*Body)(void *)>
  static void *enter(void *argument) {
    Body(argument);
    return nullptr;
  }

  pthread_t handle;
};

#endif

} // namespace CASTNN_NAMESPACE
