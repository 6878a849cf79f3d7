#include "support/cache/spool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "support/threads/latency.h"

namespace cswbuild::inline support {
namespace {

/// Its descriptor is negative if none can be made.
File make_nameless_file(const fs::path& folder) {
  std::string path = folder / "cswbuild-spool-XXXXXX";
  const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
  if (descriptor >= 0) {
    ::unlink(path.c_str());
  }
  return {descriptor, std::move(path)};
}

/// FUSE serves local and remote filesystems alike, so it is timed.
bool is_remote_filesystem(const fs::path& folder, std::uint32_t type) {
  constexpr std::uint32_t fuse = 0x65735546;
  static constexpr auto remote = std::to_array<std::uint32_t>({
      NFS_SUPER_MAGIC,
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00C36400,  // CephFS
      0xAAD7AAEA,  // PanFS
      0x18031977,  // WekaFS
      0x5346414F,  // AFS
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
  });
  return std::ranges::count(remote, type) > 0 || (type == fuse && is_on_a_file_server(folder));
}

/// Writes nothing once the filesystem is nearly full, since other builds fill it too. That is looked at every 8 MiB.
bool write_if_room(const File& file, std::uint64_t offset, std::string_view piece) {
  constexpr std::uint64_t stride = 8 * MiB;
  if (offset == 0 || offset / stride != (offset + piece.size()) / stride) {
    struct statfs filesystem{};
    if (::fstatfs(file.descriptor(), &filesystem) != 0 ||
        filesystem.f_bavail * filesystem.f_bsize <
            std::min<std::uint64_t>(filesystem.f_blocks * filesystem.f_bsize / 4, GiB)) {
      return false;
    }
  }
  return ::pwrite(file.descriptor(), piece.data(), piece.size(), static_cast<off_t>(offset)) == std::ssize(piece);
}

class ExtentReader final : public Reader {
 public:
  ExtentReader(const File& file, std::uint64_t offset, std::uint64_t size)
      : file_(file), offset_(offset), size_(size) {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t wanted = std::min<std::uint64_t>(buffer.size(), size_ - position_);
    if (wanted == 0) {
      return 0;
    }
    const ssize_t count = ::pread(file_.descriptor(), buffer.data(), wanted, static_cast<off_t>(offset_ + position_));
    if (count <= 0) {
      throw Error::system("read", file_.path(), count == 0 ? EIO : errno);
    }
    position_ += count;
    return count;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }

 private:
  const File& file_;
  std::uint64_t offset_;
  std::uint64_t size_;
  std::uint64_t position_ = 0;
};

}  // namespace

Spool::Spool(const fs::path& folder, std::uint64_t room)
    : file_(room > 0 ? make_nameless_file(folder) : File(-1, {})), room_(file_.descriptor() >= 0 ? room : 0) {}

std::uint64_t Spool::room_in(const fs::path& folder) {
  struct statfs filesystem{};
  rlimit file_size{.rlim_cur = RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &file_size);
  // A file server would save nothing, and reports a failed write too late.
  if (::statfs(folder.c_str(), &filesystem) != 0 ||
      is_remote_filesystem(folder, static_cast<std::uint32_t>(filesystem.f_type))) {
    return 0;
  }
  // A tmpfs counts against a login's memory.
  const std::uint64_t most = filesystem.f_type == TMPFS_MAGIC ? 256 * MiB : UINT64_MAX;
  return std::min<std::uint64_t>({filesystem.f_bavail * filesystem.f_bsize / 4, file_size.rlim_cur, most});
}

std::optional<Spool::Extent> Spool::reserve(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  return room_ > 0 && size <= room_ - used_ ? std::optional(Extent{std::exchange(used_, used_ + size), size})
                                            : std::nullopt;
}

std::unique_ptr<Reader> Spool::record(const Fingerprint& key, std::unique_ptr<Reader> reader,
                                      std::function<bool()> is_good) {
  const auto size = reader ? reader->size() : std::nullopt;
  const auto reserved = size ? reserve(*size) : std::nullopt;
  if (!reserved) {
    return reader;
  }
  return observed(std::move(reader), [this, key, extent = *reserved, is_good = std::move(is_good),
                                      written = std::uint64_t{0}, is_whole = true](std::string_view piece) mutable {
    if (!piece.empty()) {
      std::unique_lock lock(mutex_);
      is_whole = is_whole && room_ > 0 && piece.size() <= extent.size - written;
      lock.unlock();
      if (is_whole && !write_if_room(file_, extent.offset + written, piece)) {
        is_whole = false;
        lock.lock();
        room_ = 0;  // This stops every other recording too.
      }
      written += piece.size();
    } else if (is_whole && written == extent.size && is_good()) {
      const std::scoped_lock lock(mutex_);
      extents_.emplace(key, extent);
    }
  });
}

std::unique_ptr<Reader> Spool::open(const Fingerprint& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = extents_.find(key);
  return found != extents_.end() ? std::make_unique<ExtentReader>(file_, found->second.offset, found->second.size)
                                 : nullptr;
}

}  // namespace cswbuild::inline support
