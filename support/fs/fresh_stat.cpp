#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "support/fs/file.h"

namespace cswbuild::inline support {
namespace {

// The headers of the oldest glibc that the program is built for know nothing of statx(2).
#if defined(__x86_64__)
constexpr long statx_call = 332;
#elif defined(__aarch64__)
constexpr long statx_call = 291;
#else
constexpr long statx_call = -1;
#endif
constexpr int force_sync = 0x2000;
constexpr int no_automount = 0x800;
constexpr unsigned basic_stats = 0x7ff;

struct KernelStatx {
  struct Time {
    std::int64_t seconds;
    std::uint32_t nanoseconds;
  };

  std::array<std::uint32_t, 7> before_mode;
  std::uint16_t mode;
  std::uint64_t inode, size, blocks, attributes_mask;
  Time atime, btime, ctime, mtime;
  std::uint32_t rdev_major, rdev_minor, dev_major, dev_minor;
  std::array<std::uint64_t, 14> spare;
};
static_assert(sizeof(KernelStatx) == 256);

FileStat from_statx(const KernelStatx& found) {
  struct stat raw{};
  raw.st_mode = found.mode;
  raw.st_size = static_cast<off_t>(found.size);
  raw.st_ino = found.inode;
  raw.st_mtim = {found.mtime.seconds, found.mtime.nanoseconds};
  raw.st_ctim = {found.ctime.seconds, found.ctime.nanoseconds};
  raw.st_dev = makedev(found.dev_major, found.dev_minor);
  return FileStat::from(raw);
}

bool is_on_nfs(int folder, const char* name) {
  struct statfs filesystem{};
  return (folder == AT_FDCWD ? ::statfs(name, &filesystem) : ::fstatfs(folder, &filesystem)) == 0 &&
         filesystem.f_type == NFS_SUPER_MAGIC;
}

/// Before Linux 4.11, only opening a file makes NFS ask its server.
std::optional<FileStat> stat_by_opening(int folder, const char* name, int flags) {
  struct stat raw{};
  if (::fstatat(folder, name, &raw, flags) != 0) {
    return std::nullopt;
  }
  if (S_ISREG(raw.st_mode) && is_on_nfs(folder, name)) {
    if (const File file(::openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC), name); file.descriptor() >= 0) {
      return file.stat();
    }
  }
  return FileStat::from(raw);
}

}  // namespace

std::optional<FileStat> fresh_stat(int folder, const char* name, int flags) {
  static std::atomic<bool> has_statx = true;
  if (has_statx) {
    KernelStatx found{};
    if (::syscall(statx_call, folder, name, flags | force_sync | no_automount, basic_stats, &found) == 0) {
      return from_statx(found);
    }
    if (errno != ENOSYS && errno != EPERM) {  // The second is how a container's filter refuses a call.
      return std::nullopt;
    }
    has_statx = false;
  }
  return stat_by_opening(folder, name, flags);
}

}  // namespace cswbuild::inline support
