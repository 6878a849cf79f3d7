#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "support/fs/file.h"

namespace cswbuild::registry {

/// An uncompressed tar, whose headers are read once and whose members are then read where they lie. Names have no
/// leading `./`, and a link to a member stands for it. Safe to share between threads.
class TarFile {
 public:
  static constexpr std::size_t max_members = 100'000;

  /// A file that is compressed, cut short or no tar is an error with the code `malformed`.
  explicit TarFile(const fs::path& path);

  /// Nothing if there is no such member.
  [[nodiscard]] std::optional<std::uint64_t> size_of(const std::string& name) const;
  [[nodiscard]] std::unique_ptr<Reader> open(const std::string& name) const;
  [[nodiscard]] std::string read(const std::string& name, std::uint64_t limit) const;

 private:
  struct Extent {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  void read_headers();
  void follow(const std::map<std::string, std::string>& links);

  std::shared_ptr<File> file_;
  std::map<std::string, Extent> members_;
};

struct TarMember {
  std::string name;  ///< A folder's ends in `/`.
  std::uint64_t size = 0;
  Opener open;
};

/// The bytes depend on nothing but `members`.
void write_tar_file(File& file, const std::vector<TarMember>& members);

/// "gzip", "zstd", "xz" or "bzip2" by the first six bytes of a file; else empty.
std::string_view compression_of(std::string_view start);

}  // namespace cswbuild::registry
