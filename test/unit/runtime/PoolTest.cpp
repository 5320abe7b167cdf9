// The thread pool runs each task once, and sleeps, wakes and survives a fork.
#include "runtime/castnn_pool.h"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <thread>

namespace castnn_runtime {
namespace {

/// A started pool whose kernel is a function object.
class Pool {
public:
  explicit Pool(uint32_t threads)
      : memory(threads * (threadRoom + cacheLine) + cacheLine),
        pool(alignPointer(memory.data(), cacheLine), threads, cacheLine) {
    EXPECT_EQ(pool.start({}), 0);
  }
  ~Pool() { pool.stop(); }

  template <typename Task>
  void run(int64_t tasks, Task task) {
    void *const bases[] = {&task};
    pool.run([](const castnn_call *call, ptrdiff_t i) { (*static_cast<Task *>(*call->bases))(i); },
             {nullptr, bases, nullptr, nullptr, false}, tasks);
  }

  /// Each task waits for all the others, so this returns only if each has a thread of its own.
  void meet(int tasks) {
    std::atomic<int> arrived = 0;
    run(tasks, [&](ptrdiff_t) {
      for (++arrived; arrived < tasks;)
        std::this_thread::yield();
    });
  }

  std::vector<unsigned char> memory;
  ThreadPool pool;
};

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const uint32_t threads : {2, 3, 33}) {
    Pool pool(threads);
    for (int round = 0; round < 30; ++round)
      for (const int64_t tasks : {2, 3, 31, 127, 5003}) {
        std::vector<int> runs(tasks);
        pool.run(tasks, [&](ptrdiff_t i) { ++runs[i]; });
        ASSERT_EQ(runs, std::vector<int>(tasks, 1));
      }
  }
}

TEST(ThreadPool, TakesTheSameTasksInReverseWhenBackward) {
  struct Launch {
    std::thread::id caller = std::this_thread::get_id();
    std::vector<int> runs = std::vector<int>(1000);
    std::vector<ptrdiff_t> byCaller;
    std::atomic<bool> hasStarted = false, follows = false;
  } launch;
  void *const bases[] = {&launch};
  auto note = [](const castnn_call *call, ptrdiff_t task) {
    auto &launch = *static_cast<Launch *>(*call->bases);
    if (std::this_thread::get_id() == launch.caller) {
      launch.byCaller.push_back(task);
      launch.hasStarted = true;
    }
    while (!launch.hasStarted)
      std::this_thread::yield();
    ++launch.runs[task];
    if (castnn_follows(call))
      launch.follows = true;
  };
  Pool(2).pool.run(note, {nullptr, bases, nullptr, nullptr, false}, 1000, /*backward=*/true);
  EXPECT_EQ(launch.runs, std::vector<int>(1000, 1));
  // The caller keeps its half, whose weights are in its own cache.
  EXPECT_EQ(launch.byCaller[0], 499);
  EXPECT_EQ(launch.byCaller[1], 498);
  EXPECT_FALSE(launch.follows);
}

TEST(ThreadPool, SaysThatATaskFollowsOnlyIfItsScratchIsFromTheOneBefore) {
  struct Launch {
    int64_t firstStamp = 0;
    std::atomic<int> follows = 0;
    std::atomic<int> wrong = 0;
  } launch;
  void *const bases[] = {&launch};
  auto stamp = [](const castnn_call *call, ptrdiff_t task) {
    auto &launch = *static_cast<Launch *>(*call->bases);
    auto &last = *static_cast<int64_t *>(castnn_scratch(call));
    launch.follows += castnn_follows(call) ? 1 : 0;
    launch.wrong += castnn_follows(call) && last != launch.firstStamp + task - 1 ? 1 : 0;
    last = launch.firstStamp + task;
  };
  Pool pool(3);
  for (int round = 0; round < 300; ++round, launch.firstStamp += 1000)
    pool.pool.run(stamp, {nullptr, bases, nullptr, nullptr, false}, 2 + round);
  EXPECT_GT(launch.follows, 0);
  EXPECT_EQ(launch.wrong, 0);
}

TEST(ThreadPool, SleepsBetweenRunsAndWakesAgain) {
  Pool pool(4);
  auto countAsleep = [] {
    int count = 0;
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string id, name, state;
      std::ifstream(task.path() / "stat") >> id >> name >> state;
      count += state == "S";
    }
    return count;
  };
  for (int round = 0; round < 3; ++round) {
    pool.meet(4);
    pool.pool.rest();
    for (int tries = 0; tries < 10000 && countAsleep() < 3; ++tries)
      usleep(1000);
    ASSERT_GE(countAsleep(), 3);
  }
}

TEST(ThreadPool, WakesACallerThatWaitsForASlowTask) {
  Pool pool(2);
  std::atomic<int> started = 0, finished = 0;
  const auto caller = std::this_thread::get_id();
  pool.run(2, [&](ptrdiff_t) {
    for (++started; started < 2;)
      std::this_thread::yield();
    if (std::this_thread::get_id() != caller)
      usleep(20000);
    ++finished;
  });
  EXPECT_EQ(finished, 2);
}

TEST(ThreadPool, FlushesDenormalsOnItsThreads) {
  Pool pool(2);
  const uintptr_t mode = swapFloatMode(kernelFloatMode);
  std::atomic<int> started = 0;
  float results[2] = {1, 1};
  pool.run(2, [&](ptrdiff_t i) {
    for (++started; started < 2;)
      std::this_thread::yield();
    const volatile float tiny = 1e-40F;
    results[i] = tiny * 1e30F;
  });
  swapFloatMode(mode);
  EXPECT_EQ(results[0] + results[1], 0);
}

TEST(ThreadPool, WorksInAForkedChild) {
  auto pool = std::make_unique<Pool>(3);
  pool->meet(3);
  pool->pool.rest();
  const pid_t child = fork();
  if (child == 0) {
    int runs = 0;
    for (int round = 0; round < 5; ++round)
      pool->run(10, [&](ptrdiff_t) { ++runs; });
    pool.reset();
    _exit(runs);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 50);
}

} // namespace
} // namespace castnn_runtime
