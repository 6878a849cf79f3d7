#include "support/cache/cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "support/cache/cache_size.h"
#include "support/fs/fingerprint.h"

namespace cswbuild::inline support {
namespace {

constexpr std::size_t checksum_size = 32;

/// Covers the name too, so that a value under the wrong name counts as damage.
std::string checksum(std::string_view name, std::string_view value) { return Fingerprint::of(value).with(name).hex(); }

bool is_someone_elses(const fs::path& folder) {
  struct stat status{};
  return ::stat(folder.c_str(), &status) == 0 && status.st_uid != ::geteuid();
}

void make_writable_root(const fs::path& root) {
  make_directories(root, 0700);
  if (is_someone_elses(root)) {
    throw Error(Failure::unfinished, fmt::format("`{}` belongs to another user", root.native()));
  }
  if (::access(root.c_str(), W_OK | X_OK) != 0) {
    throw Error::system("write in", root, errno);
  }
  if (!stat_path(root / "CACHEDIR.TAG")) {  // Keeps it out of backups, and out of a bundled source.
    write_file(root / "CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
  }
}

Finding cache_unusable(const Error& cause) {
  return {.code = Code::cache_unusable,
          .message = fmt::format("the next build cannot reuse this one's work: {}", cause.what()),
          .hint = "name a folder with room that you can write in with `--cache-dir`"};
}

}  // namespace

fs::path Cache::own_folder(const fs::path& named) {
  return is_someone_elses(named) ? named / fmt::format("cswbuild-{}", ::geteuid()) : named;
}

Cache::Cache(const std::optional<fs::path>& root) {
  if (root) {
    try {
      make_writable_root(*root);
      root_ = fs::absolute(*root);
      return;
    } catch (const Error& error) {
      warn_once(cache_unusable(error));
    }
  }
  temporary_ = std::make_unique<TemporaryDirectory>();
  root_ = temporary_->path();
}

fs::path Cache::folder(std::string_view section) const {
  fs::path folder = root_ / section;
  if (!stat_path(folder / cache_section_marker)) {
    make_directories(folder, 0700);
    write_file(folder / cache_section_marker, "", Durability::unsynced);
  }
  return folder;
}

std::optional<std::string> Cache::get(std::string_view section, std::string_view name) {
  const fs::path path = root_ / section / name;
  std::string stored;
  try {
    const File file = File::open(path);
    stored = file.read_at(0, std::min(file.stat().size, GiB));
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::size_t size = stored.size() - std::min(stored.size(), checksum_size);
  if (stored.substr(size) != checksum(name, std::string_view(stored).substr(0, size))) {
    discard(path);
    return std::nullopt;
  }
  mark_used(path);
  stored.resize(size);
  return stored;
}

void Cache::put(std::string_view section, std::string_view name, std::string_view value) {
  try {
    const fs::path parent = folder(section);
    AtomicFile file(parent, 0600);
    file.write(value);
    file.write(checksum(name, value));
    file.commit(parent / name, Durability::unsynced);
  } catch (const Error& error) {
    warn_once(cache_unusable(error));
  }
}

void Cache::mark_used(const fs::path& file) {
  const std::chrono::nanoseconds lately = (std::chrono::system_clock::now() - std::chrono::hours(1)).time_since_epoch();
  if (const auto stat = stat_path(file); stat && stat->mtime_ns < lately.count()) {
    ::utimensat(AT_FDCWD, file.c_str(), nullptr, 0);
  }
}

void Cache::discard(const fs::path& file) {
  ::unlink(file.c_str());
  warn_once({.code = Code::cache_damaged,
             .message = fmt::format("the cache file `{}` was damaged, so its work was done again", file.native()),
             .hint = "nothing is lost; if this keeps happening, check that disk"});
}

Findings Cache::take_findings() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(findings_, {});
}

void Cache::warn_once(Finding finding) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::find(findings_, finding.code, &Finding::code) == findings_.end()) {
    findings_.push_back(std::move(finding));
  }
}

}  // namespace cswbuild::inline support
