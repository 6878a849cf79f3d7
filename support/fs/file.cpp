#include "support/fs/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/fs/path.h"
#include "support/text/encoding.h"

namespace cswbuild::inline support {
namespace {

template <class Call>
auto checked(std::string_view action, const std::string& path, Call call) {
  for (;;) {
    if (const auto result = call(); result >= 0) {
      return result;
    }
    if (errno != EINTR) {
      throw Error::system(action, path, errno);
    }
  }
}

std::int64_t nanoseconds_of(const timespec& time) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

std::vector<std::string> list_names(const fs::path& folder, std::error_code& error) {
  std::vector<std::string> names;
  for (fs::directory_iterator child(folder, error), end; !error && child != end; child.increment(error)) {
    names.push_back(child->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

class FileReader final : public Reader {
 public:
  explicit FileReader(File file) : file_(std::move(file)), stat_(file_.stat()) {}

  std::size_t read(std::span<char> buffer) override { return file_.read(buffer); }

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    // Files under /proc and /sys claim to be empty.
    return stat_.kind == FileKind::regular && stat_.size > 0 ? std::optional(stat_.size) : std::nullopt;
  }

 private:
  File file_;
  FileStat stat_;
};

}  // namespace

FileKind kind_of(unsigned mode) {
  switch (mode & S_IFMT) {
    case S_IFREG:
      return FileKind::regular;
    case S_IFDIR:
      return FileKind::directory;
    case S_IFLNK:
      return FileKind::symlink;
    default:
      return FileKind::other;
  }
}

FileStat FileStat::from(const struct stat& raw) {
  return {.kind = kind_of(raw.st_mode),
          .mode = raw.st_mode & 07777,
          .size = static_cast<std::uint64_t>(raw.st_size),
          .inode = raw.st_ino,
          .mtime_ns = nanoseconds_of(raw.st_mtim),
          .ctime_ns = nanoseconds_of(raw.st_ctim),
          .device = raw.st_dev};
}

std::optional<FileStat> stat_path(const fs::path& path) { return fresh_stat(AT_FDCWD, path.c_str(), 0); }

std::optional<FileStat> stat_file(const fs::path& path) {
  const auto stat = stat_path(path);
  return stat && stat->kind == FileKind::regular ? stat : std::nullopt;
}

bool is_folder(const fs::path& path) {
  const auto stat = stat_path(path);
  return stat && stat->kind == FileKind::directory;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::error_code error;
  std::vector<std::string> names = list_names(folder, error);
  if (error) {
    throw Error::system("list", folder, error.value());
  }
  return names;
}

std::vector<std::string> names_in_if_readable(const fs::path& folder) {
  std::error_code ignored;
  return list_names(folder, ignored);
}

File File::open(const fs::path& path) { return open(path, O_RDONLY | O_NONBLOCK); }

File File::open(const fs::path& path, int flags, unsigned mode) {
  const std::string_view action = (flags & O_ACCMODE) == O_RDONLY ? "read" : "write";
  return {checked(action, path.native(), [&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); }), path.native()};
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

std::size_t File::read(std::span<char> buffer) {
  return checked("read", path_, [&] { return ::read(descriptor_, buffer.data(), buffer.size()); });
}

std::string File::read_at(std::uint64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  std::size_t filled = 0;
  const auto read_more = [&] {
    return ::pread(descriptor_, bytes.data() + filled, count - filled, static_cast<off_t>(offset + filled));
  };
  while (const std::size_t got = filled < count ? checked("read", path_, read_more) : 0) {
    filled += got;
  }
  bytes.resize(filled);
  return bytes;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(checked("write", path_, [&] { return ::write(descriptor_, bytes.data(), bytes.size()); }));
  }
}

void File::sync() {
  checked("write", path_, [&] { return ::fsync(descriptor_) == 0 || errno == EINVAL || errno == ENOSYS ? 0 : -1; });
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) {
    throw Error::system("write", path_, errno);
  }
}

FileStat File::stat() const {
  struct stat raw{};
  checked("read", path_, [&] { return ::fstat(descriptor_, &raw); });
  return FileStat::from(raw);
}

std::unique_ptr<Reader> open_file(const fs::path& path) { return std::make_unique<FileReader>(File::open(path)); }

std::string read_file(const fs::path& path, std::uint64_t limit) {
  return read_all(*open_file(path), limit, fmt::format("`{}`", path.native()));
}

std::optional<std::string> read_file_if_present(const fs::path& path, std::uint64_t limit) {
  return stat_path(path) ? std::optional(read_file(path, limit)) : std::nullopt;
}

std::string read_text(const fs::path& path, std::uint64_t limit) { return decode_text(read_file(path, limit)); }

fs::path check_writable(fs::path folder) {
  while (!stat_path(folder) && folder.has_relative_path()) {
    folder = folder.parent_path();
  }
  if (::access((folder / ".").c_str(), W_OK) != 0) {
    throw Error::system("write in", folder, errno);
  }
  return folder;
}

void make_directories(const fs::path& path, unsigned mode) {
  if (path.empty() || is_folder(path)) {
    return;
  }
  make_directories(path.parent_path(), path.has_filename() ? 0777 : mode);
  if (::mkdir(path.c_str(), mode) != 0) {
    if (const int cause = errno; !is_folder(path)) {
      throw Error::system("make the folder", path, cause);
    }
  }
}

fs::path real_location(const fs::path& path) {
  std::error_code failure;
  const fs::path absolute = fs::absolute(path, failure);
  // The first pass can uncover a link: `absent/../link`.
  const fs::path real = fs::weakly_canonical(fs::weakly_canonical(absolute, failure), failure);
  return join_path("", (failure ? absolute : real).native());
}

}  // namespace cswbuild::inline support
