#include "registry/local/tar_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/archive/tar_reader.h"
#include "support/archive/writer.h"
#include "support/fs/path.h"

namespace cswbuild::registry {
namespace {

constexpr int max_tar_link_depth = 8;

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
  return {Failure::usage, "it is cut short or damaged", "make or transfer the archive again", Code::malformed};
}

Error foreign_tar(const File& file) {
  if (const auto compression = compression_of(file.read_at(0, 6)); !compression.empty()) {
    return {Failure::usage, fmt::format("it is compressed with {}", compression),
            fmt::format("unpack it with `{} -d`, and name the tar", compression), Code::malformed};
  }
  return {Failure::usage, "it is not a tar archive",
          "name a file that `cswbuild copy`, `skopeo copy`, `podman save` or `docker save` wrote", Code::malformed};
}

TarReader open_plain_tar(const File& file) {
  try {
    return TarReader(file);
  } catch (const Error&) {
    throw foreign_tar(file);
  }
}

std::optional<ArchiveMember> next_tar_member(TarReader& tar) {
  try {
    return tar.next();
  } catch (const Error&) {
    throw damaged_tar();
  }
}

std::string tar_member_name(std::string_view name) { return join_path("", name); }

}  // namespace

TarFile::TarFile(const fs::path& path) : file_(std::make_shared<File>(File::open(path))) { read_headers(); }

void TarFile::read_headers() {
  const std::uint64_t file_size = file_->stat().size;
  TarReader tar = open_plain_tar(*file_);
  std::map<std::string, std::string> links;
  std::size_t count = 0;
  while (const auto member = next_tar_member(tar)) {
    if (++count > max_members) {
      throw Error::malformed(fmt::format("it has more than {} members", max_members));
    }
    const std::string name = tar_member_name(member->path);
    if (member->hard_link) {
      links[name] = tar_member_name(*member->hard_link);
    } else if (member->kind == FileKind::symlink) {
      links[name] = join_path(parent_of(name), member->link_target);
    } else if (const auto offset = tar.body_offset(); offset && member->kind == FileKind::regular) {
      if (member->size > file_size || *offset > file_size - member->size) {
        throw damaged_tar();
      }
      members_[name] = {*offset, member->size};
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
                Code::malformed);
  }
  return std::make_unique<ExtentReader>(file_, found->second.offset, found->second.size);
}

std::string TarFile::read(const std::string& name, std::uint64_t limit) const {
  return read_all(*open(name), limit, fmt::format("`{}`", name));
}

void write_tar_file(File& file, const std::vector<TarMember>& members) {
  ArchiveWriter tar(ArchiveWriter::Format::tar, [&](std::string_view bytes) { file.write(bytes); });
  for (const TarMember& member : members) {
    if (member.name.ends_with('/')) {
      tar.add({.path = member.name, .kind = FileKind::directory, .mode = 0755});
    } else {
      tar.add({.path = member.name, .size = member.size}, *member.open());
    }
  }
  tar.finish();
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
