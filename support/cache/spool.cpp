#include "support/cache/spool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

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
    : file_(make_nameless_file(folder)), room_(file_.descriptor() >= 0 ? room : 0) {}

std::uint64_t Spool::room_in(const fs::path& folder) {
  struct statfs filesystem{};
  rlimit file_size{.rlim_cur = RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &file_size);
  // NFS would save nothing, and reports a failed write too late.
  if (::statfs(folder.c_str(), &filesystem) != 0 || filesystem.f_type == NFS_SUPER_MAGIC) {
    return 0;
  }
  // A tmpfs counts against a login's memory.
  const std::uint64_t most = filesystem.f_type == TMPFS_MAGIC ? 256 * MiB : UINT64_MAX;
  return std::min<std::uint64_t>({filesystem.f_bavail * filesystem.f_bsize / 4, file_size.rlim_cur, most});
}

std::optional<Spool::Extent> Spool::reserve(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  return size <= room_ - used_ ? std::optional(Extent{std::exchange(used_, used_ + size), size}) : std::nullopt;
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
      is_whole = is_whole && piece.size() <= extent.size - written &&
                 ::pwrite(file_.descriptor(), piece.data(), piece.size(),
                          static_cast<off_t>(extent.offset + written)) == std::ssize(piece);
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
