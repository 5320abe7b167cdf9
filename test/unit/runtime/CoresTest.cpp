// The count of usable cores follows the affinity and the quota.
#include "runtime/castnn_cores.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <thread>

namespace castnn_runtime {
namespace {

TEST(Cores, FollowAffinity) {
  int32_t cores = 0;
  std::jthread([&] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    cores = usableCores();
  }).join();
  EXPECT_EQ(cores, 1);
}

int64_t coresWith(const std::map<std::string, std::string> &files) {
  std::string root = std::filesystem::temp_directory_path() / "castnn-cgroup-XXXXXX";
  EXPECT_TRUE(mkdtemp(root.data()));
  for (const auto &[name, text] : files) {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  const int64_t cores = limitByQuota(64, root.c_str());
  std::filesystem::remove_all(root);
  return cores;
}

TEST(Cores, FollowTheTightestQuota) {
  EXPECT_EQ(coresWith({}), 64);
  EXPECT_EQ(
      coresWith({{"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "max 100000\n"}}), 64);
  EXPECT_EQ(coresWith({{"/proc/self/cgroup", "0::/pod/app\n"},
                       {"/sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                       {"/sys/fs/cgroup/pod/app/cpu.max", "800000 100000\n"}}),
            3);
  // Version 1, in a container that sees its own group at the top of the mount.
  EXPECT_EQ(coresWith({{"/proc/self/cgroup", "5:cpuset:/a\n4:cpu,cpuacct:/docker/1\n"},
                       {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                       {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(Cores, FindTheQuotaAfterManyLongLines) {
  std::string groups;
  for (int line = 0; line < 12; ++line)
    groups += "7:memory:/" + std::string(200, 'x') + "\n";
  EXPECT_EQ(coresWith({{"/proc/self/cgroup", groups + "0::/\n"},
                       {"/sys/fs/cgroup/cpu.max", "200000 100000\n"}}),
            2);
}

} // namespace
} // namespace castnn_runtime
