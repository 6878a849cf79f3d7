#include <gtest/gtest.h>

#include "support/fs/lock.h"
#include "support/fs/temporary.h"
#include "support/threads/resource_limits.h"

namespace cswbuild {
namespace {

std::optional<unsigned> cores_under(std::initializer_list<std::pair<const char*, const char*>> files) {
  const TemporaryDirectory root;
  for (const auto& [name, text] : files) {
    make_directories((root.path() / name).parent_path());
    write_file(root.path() / name, text, Durability::unsynced);
  }
  return cgroup_cores(root.path());
}

TEST(CgroupCores, AreTheTightestQuotaRoundedUp) {
  EXPECT_EQ(cores_under({{"proc/self/cgroup", "0::/a/b\n"},
                         {"sys/fs/cgroup/a/b/cpu.max", "max 100000\n"},
                         {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                         {"sys/fs/cgroup/cpu.max", "900000 100000\n"}}),
            3U);
  EXPECT_EQ(cores_under({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/a\n"},
                         {"sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us", "50000\n"},
                         {"sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us", "100000\n"}}),
            1U);
  EXPECT_EQ(cores_under({}), std::nullopt);
}

TEST(FileLock, PublishesNothingOnceLost) {
  const TemporaryDirectory folder;
  const FileLock first(folder.path() / "lock");
  fs::remove(folder.path() / "lock");
  const FileLock second(folder.path() / "lock");
  EXPECT_TRUE(second.publish(folder.path() / "index", "second"));
  EXPECT_FALSE(first.publish(folder.path() / "index", "first"));
  EXPECT_EQ(read_file(folder.path() / "index", KiB), "second");
}

}  // namespace
}  // namespace cswbuild
