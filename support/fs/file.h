#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"
#include "support/stream.h"

struct stat;

namespace cswbuild::inline support {

enum class FileKind : std::uint8_t { regular, directory, symlink, other };

FileKind kind_of(unsigned mode);

/// What one `stat` call says.
struct FileStat {
  FileKind kind = FileKind::other;
  std::uint32_t mode = 0;  ///< Permission bits.
  std::uint64_t size = 0;
  std::uint64_t inode = 0;
  std::int64_t mtime_ns = 0;
  std::int64_t ctime_ns = 0;
  std::uint64_t device = 0;  ///< Differs between the clients of one network filesystem.

  static FileStat from(const struct stat& raw);
  bool operator==(const FileStat&) const = default;
};

/// As `fstatat`, but a network filesystem asks its server, where it would else answer from what it saw up to a minute
/// ago. Nothing, with `errno` set, if that fails.
std::optional<FileStat> fresh_stat(int folder, const char* name, int flags);

/// Follows links. Nothing if the path leads nowhere or cannot be reached.
std::optional<FileStat> stat_path(const fs::path& path);

/// The same, but nothing unless it is a regular file.
std::optional<FileStat> stat_file(const fs::path& path);

bool is_folder(const fs::path& path);

/// What a folder holds, sorted.
std::vector<std::string> names_in(const fs::path& folder);

/// The same, but a folder that is missing or cannot be listed holds nothing.
std::vector<std::string> names_in_if_readable(const fs::path& folder);

/// An open descriptor. Every failure is an `Error` that names the path.
class File {
 public:
  /// Never waits for a writer, should the path be a FIFO.
  static File open(const fs::path& path);
  static File open(const fs::path& path, int flags, unsigned mode = 0666);

  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  std::size_t read(std::span<char> buffer);

  /// `count` bytes from `offset`, or fewer at the end of the file.
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t count) const;
  void write(std::string_view bytes);
  void sync();

  /// Network filesystems report a full quota only here, so a writer must call it.
  void close();

  [[nodiscard]] FileStat stat() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  int descriptor_;
  std::string path_;
};

std::unique_ptr<Reader> open_file(const fs::path& path);
std::string read_file(const fs::path& path, std::uint64_t limit);

/// Nothing where there is no such file; every other failure is an error.
std::optional<std::string> read_file_if_present(const fs::path& path, std::uint64_t limit);

/// A text file of the user's, as `decode_text` gives it.
std::string read_text(const fs::path& path, std::uint64_t limit);

/// An error unless files can be made in `folder`, or in the nearest of its parents that exists. Returns which.
fs::path check_writable(fs::path folder);

/// Makes a folder and the parents that it lacks. `mode` is not for those, since they may come to hold what others read.
void make_directories(const fs::path& path, unsigned mode = 0777);

/// Absolute, and through the links in as much of it as exists.
fs::path real_location(const fs::path& path);

}  // namespace cswbuild::inline support
