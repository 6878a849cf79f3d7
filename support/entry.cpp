#include "support/entry.h"

#include <fmt/core.h>

#include "support/fs/as_listed.h"

namespace cswbuild::inline support {
namespace {

/// Gives the bytes that a file had when it was listed, or fails.
class UnchangedFileReader final : public Reader {
 public:
  UnchangedFileReader(File file, const FileStat& listed, std::function<void()> if_touched)
      : file_(std::move(file)), listed_(listed), if_touched_(std::move(if_touched)) {}

  std::size_t read(std::span<char> buffer) override {
    if (ended_) {
      return 0;
    }
    const std::uint64_t wanted = std::min<std::uint64_t>(buffer.size(), listed_.size - position_);
    const std::size_t count = wanted > 0 ? file_.read(buffer.first(wanted)) : 0;
    position_ += count;
    ended_ = count == 0 || position_ == listed_.size;
    if (ended_) {
      check_stat();
    }
    return count;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return listed_.size; }

 private:
  void check_stat() const {
    const FileStat now = file_.stat();
    if (position_ != listed_.size || !is_as_listed(now, listed_)) {
      throw file_changed(file_.path());
    }
    if (now.ctime_ns != listed_.ctime_ns && if_touched_) {
      if_touched_();
    }
  }

  File file_;
  FileStat listed_;
  std::function<void()> if_touched_;
  std::uint64_t position_ = 0;
  bool ended_ = false;
};

Entry entry_of_host_file(std::string path, HostFile file) {
  const FileStat& stat = file.listed->stat;
  Entry entry{.path = std::move(path),
              .mode = (stat.mode & 0111) != 0 ? 0755U : 0644U,
              .size = stat.size,
              .source = std::move(file)};
  entry.fingerprint = Fingerprint::of_file(entry.host_path(), stat);
  return entry;
}

}  // namespace

Entry Entry::file(std::string path, std::string host_path, const FileStat& stat) {
  return entry_of_host_file(std::move(path), {std::make_shared<const TreeFile>(TreeFile{std::move(host_path), stat})});
}

Entry Entry::borrowed_file(std::string path, const fs::path& root, const TreeFile& listed) {
  const std::shared_ptr<void> no_owner;
  return entry_of_host_file(std::move(path), {{no_owner, &listed}, &root});
}

Entry Entry::bytes(std::string path, std::string content, std::uint32_t mode) {
  Entry entry{.path = std::move(path), .mode = mode, .size = content.size(), .fingerprint = Fingerprint::of(content)};
  entry.source = bytes_opener(std::move(content));
  return entry;
}

Entry Entry::symlink(std::string path, std::string target) {
  const Fingerprint fingerprint = Fingerprint::of(target);
  return {.path = std::move(path),
          .kind = FileKind::symlink,
          .mode = 0777,
          .fingerprint = fingerprint,
          .source = std::move(target)};
}

Entry Entry::directory(std::string path, std::uint32_t mode) {
  return {.path = std::move(path), .kind = FileKind::directory, .mode = mode};
}

std::optional<Entry> Entry::on_disk(const fs::path& host_path) {
  const auto stat = stat_file(host_path);
  return stat ? std::optional(file({}, host_path, *stat)) : std::nullopt;
}

void Entry::keep_in_memory() {
  auto copy = std::make_shared<const Opener>(bytes_opener(read_all(*open(), size, host_path())));
  std::get<HostFile>(source).copy = std::move(copy);
}

std::string Entry::host_path() const {
  const auto* file = std::get_if<HostFile>(&source);
  if (file == nullptr) {
    return {};
  }
  return file->root != nullptr ? fmt::format("{}/{}", file->root->native(), file->listed->path) : file->listed->path;
}

FileStat Entry::host_stat() const { return is_on_disk() ? std::get<HostFile>(source).listed->stat : FileStat(); }

const std::string& Entry::link_target() const {
  static const std::string none;
  const auto* target = std::get_if<std::string>(&source);
  return target != nullptr ? *target : none;
}

std::unique_ptr<Reader> Entry::open(std::function<void()> if_touched) const {
  if (!is_on_disk()) {
    return std::get<Opener>(source)();
  }
  if (const auto& copy = std::get<HostFile>(source).copy) {
    return (*copy)();
  }
  const std::string file = host_path();
  try {
    return std::make_unique<UnchangedFileReader>(File::open(file), host_stat(), std::move(if_touched));
  } catch (const Error&) {
    if (stat_path(file) != host_stat()) {
      throw file_changed(file);
    }
    throw;
  }
}

Error file_changed(const std::string& path) {
  return {Failure::unfinished, fmt::format("`{}` changed during the build", path),
          "wait for whatever writes to it, such as a running pip, and build again", Code::file_changed};
}

std::uint64_t total_size(const Entries& entries) {
  std::uint64_t size = 0;
  for (const Entry& entry : entries) {
    size += entry.size;
  }
  return size;
}

}  // namespace cswbuild::inline support
