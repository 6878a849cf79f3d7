#include "registry/tar_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/path.h"

namespace cswbuild::registry {
namespace {

constexpr int max_tar_link_depth = 8;
constexpr std::size_t tar_block_size = 512;

using ArchiveHandle = std::unique_ptr<archive, int (*)(archive*)>;

class ExtentReader final : public Reader {
 public:
  ExtentReader(std::shared_ptr<const File> file, std::uint64_t offset, std::uint64_t size)
      : file_(std::move(file)), next_(offset), end_(offset + size), size_(size) {}

  std::size_t read(std::span<char> buffer) override {
    const std::string piece = file_->read_at(next_, std::min<std::uint64_t>(buffer.size(), end_ - next_));
    next_ += piece.size();
    return piece.copy(buffer.data(), piece.size());
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }

 private:
  std::shared_ptr<const File> file_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::uint64_t size_;
};

Error damaged_tar() {
  return {Failure::usage, "it is cut short or damaged", "make or transfer the archive again", "malformed"};
}

Error foreign_tar(const File& file) {
  if (const auto compression = compression_of(file.read_at(0, 6)); !compression.empty()) {
    return {Failure::usage, fmt::format("it is compressed with {}", compression),
            fmt::format("unpack it with `{} -d`, and name the tar", compression), "malformed"};
  }
  return {Failure::usage, "it is not a tar archive",
          "name a file that `cswbuild copy`, `skopeo copy`, `podman save` or `docker save` wrote", "malformed"};
}

la_ssize_t write_to_descriptor(archive* tar, void* descriptor, const void* data, std::size_t size) {
  const ssize_t count = ::write(*static_cast<int*>(descriptor), data, size);
  if (count < 0) {
    archive_set_error(tar, errno, "cannot write");
  }
  return count;
}

std::string tar_member_name(std::string_view name) { return join_path("", name); }

}  // namespace

TarFile::TarFile(const fs::path& path) : file_(std::make_shared<File>(File::open(path))) { read_headers(); }

void TarFile::read_headers() {
  const std::uint64_t file_size = file_->stat().size;
  const ArchiveHandle tar(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(tar.get());
  if (archive_read_open_fd(tar.get(), file_->descriptor(), tar_block_size) != ARCHIVE_OK) {
    throw foreign_tar(*file_);
  }
  std::map<std::string, std::string> links;
  archive_entry* header = nullptr;
  for (int status = 0; (status = archive_read_next_header(tar.get(), &header)) != ARCHIVE_EOF;) {
    if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || archive_entry_pathname(header) == nullptr) {
      throw damaged_tar();
    }
    if (static_cast<std::size_t>(archive_file_count(tar.get())) > max_members) {
      throw Error::malformed(fmt::format("it has more than {} members", max_members));
    }
    const std::string name = tar_member_name(archive_entry_pathname(header));
    if (const char* original = archive_entry_hardlink(header)) {
      links[name] = tar_member_name(original);
    } else if (const char* target = archive_entry_symlink(header)) {
      links[name] = join_path(parent_of(name), target);
    } else if (archive_entry_filetype(header) == AE_IFREG && archive_entry_sparse_count(header) == 0) {
      const Extent extent{static_cast<std::uint64_t>(archive_filter_bytes(tar.get(), 0)),
                          static_cast<std::uint64_t>(archive_entry_size(header))};
      if (extent.size > file_size || extent.offset > file_size - extent.size) {
        throw damaged_tar();
      }
      members_[name] = extent;
    }
  }
  follow(links);
}

void TarFile::follow(const std::map<std::string, std::string>& links) {
  for (int depth = 0; depth < max_tar_link_depth; ++depth) {
    for (const auto& [name, target] : links) {
      if (const auto found = members_.find(target); found != members_.end()) {
        members_.emplace(name, found->second);
      }
    }
  }
}

std::optional<std::uint64_t> TarFile::size_of(const std::string& name) const {
  const auto found = members_.find(tar_member_name(name));
  return found == members_.end() ? std::nullopt : std::optional(found->second.size);
}

std::unique_ptr<Reader> TarFile::open(const std::string& name) const {
  const auto found = members_.find(tar_member_name(name));
  if (found == members_.end()) {
    throw Error(Failure::usage, fmt::format("it lacks the member `{}`", name), "make or transfer the archive again",
                "malformed");
  }
  return std::make_unique<ExtentReader>(file_, found->second.offset, found->second.size);
}

std::string TarFile::read(const std::string& name, std::uint64_t limit) const {
  return read_all(*open(name), limit, fmt::format("`{}`", name));
}

void write_tar_file(File& file, const std::vector<TarMember>& members) {
  // Freeing an unfinished archive pads its last member to the full size, so by then there is nowhere to write.
  int descriptor = file.descriptor();
  const ArchiveHandle tar(archive_write_new(), archive_write_free);
  const std::unique_ptr<int, void (*)(int*)> disconnect(&descriptor, [](int* number) { *number = -1; });
  const auto check = [&](la_ssize_t status) {
    if (status < 0) {
      throw Error::system("write in", fs::path(file.path()).parent_path(), archive_errno(tar.get()));
    }
  };
  check(archive_write_set_format_gnutar(tar.get()));
  check(archive_write_set_bytes_per_block(tar.get(), 0));
  check(archive_write_open2(tar.get(), &descriptor, nullptr, write_to_descriptor, nullptr, nullptr));
  for (const TarMember& member : members) {
    const bool is_folder = member.name.ends_with('/');
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(archive_entry_new(), archive_entry_free);
    archive_entry_copy_pathname(header.get(), member.name.c_str());
    archive_entry_set_mode(header.get(), is_folder ? AE_IFDIR | 0755 : AE_IFREG | 0644);
    archive_entry_set_size(header.get(), static_cast<la_int64_t>(member.size));
    check(archive_write_header(tar.get(), header.get()));
    if (!is_folder) {
      drain(*member.open(),
            [&](std::string_view piece) { check(archive_write_data(tar.get(), piece.data(), piece.size())); });
    }
  }
  check(archive_write_close(tar.get()));
}

std::string_view compression_of(std::string_view start) {
  constexpr std::pair<std::string_view, std::string_view> magic_numbers[] = {
      {"\x1f\x8b", "gzip"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"\3757zXZ", "xz"}, {"BZh", "bzip2"}};
  for (const auto& [magic, name] : magic_numbers) {
    if (start.starts_with(magic)) {
      return name;
    }
  }
  return {};
}

}  // namespace cswbuild::registry
