#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "history/shelf.h"
#include "support/fs/leftovers.h"

namespace cswbuild::history {
namespace {

fs::path path_of(const std::string& image) { return image.substr(image.find(':') + 1); }

/// The files of a snapshot all have one made-up date, so it is the time of the last change that tells.
Shelved shelved_file(std::string_view kind, const fs::path& place, const fs::path& path) {
  struct stat raw{};
  if (::lstat(path.c_str(), &raw) != 0) {
    return {};
  }
  return {.origin = {.image = fmt::format("{}:{}", kind, path.native()),
                     .place = fmt::format("{}:{}", kind, place.native()),
                     .built = Time(std::chrono::seconds(raw.st_ctim.tv_sec)),
                     .size = S_ISREG(raw.st_mode) ? static_cast<std::uint64_t>(raw.st_size) : 0},
          .is_users = raw.st_uid == ::geteuid()};
}

class SifShelf final : public Shelf {
 public:
  explicit SifShelf(fs::path folder) : folder_(std::move(folder)) {}

  std::vector<Shelved> list() override {
    std::vector<Shelved> images;
    for (const std::string& name : names_in_if_readable(folder_)) {
      if (name.starts_with("venv-") && name.ends_with(".sif")) {
        images.push_back(shelved_file("sif", folder_, folder_ / name));
      }
    }
    return images;
  }

  std::uint64_t bytes_only_in(const std::vector<std::string>& images) override {
    std::uint64_t bytes = 0;
    for (const std::string& image : images) {
      bytes += stat_file(path_of(image)).value_or(FileStat()).size;
    }
    return bytes;
  }

  bool remove(const std::string& image) override {
    if (::unlink(path_of(image).c_str()) != 0 && errno != ENOENT) {
      throw Error::system("remove", path_of(image), errno);
    }
    return true;
  }

 private:
  fs::path folder_;
};

class SnapshotShelf final : public Shelf {
 public:
  explicit SnapshotShelf(fs::path folder) : folder_(std::move(folder)) {}

  std::vector<Shelved> list() override {
    std::vector<Shelved> images;
    std::error_code absent;
    const fs::path current = fs::read_symlink(folder_ / "current", absent).filename();
    for (const std::string& name : stat_file(folder_ / "cswbuild-dir") ? names_in_if_readable(folder_ / "snapshots")
                                                                       : std::vector<std::string>()) {
      if (name.find_first_not_of("0123456789abcdef") == std::string::npos) {
        images.push_back(shelved_file("dir", folder_, folder_ / "snapshots" / name));
        images.back().kept_by = name == current ? "the link `current`" : "";
      }
    }
    return images;
  }

  /// Snapshots share files by hard links.
  std::uint64_t bytes_only_in(const std::vector<std::string>& images) override {
    std::map<ino_t, nlink_t> links_seen;
    std::uint64_t bytes = 0;
    for (const std::string& image : images) {
      std::error_code error;
      for (fs::recursive_directory_iterator item(path_of(image), error); !error && item != fs::end(item);
           item.increment(error)) {
        struct stat raw{};
        if (::lstat(item->path().c_str(), &raw) == 0 && S_ISREG(raw.st_mode) &&
            ++links_seen[raw.st_ino] == raw.st_nlink) {
          bytes += raw.st_size;
        }
      }
    }
    return bytes;
  }

  /// It loses its name first, so that no part of one is ever taken for the whole.
  bool remove(const std::string& image) override {
    const fs::path aside = folder_ / "snapshots" / new_partial_name();
    std::error_code error;
    {
      const FileLock turn(folder_ / ".lock");  // A build may be making links to its files.
      fs::rename(path_of(image), aside, error);
    }
    if (!error) {
      fs::remove_all(aside, error);
    }
    if (error && error != std::errc::no_such_file_or_directory) {
      throw Error::system("remove", path_of(image), error.value());
    }
    return true;
  }

 private:
  fs::path folder_;
};

}  // namespace

std::unique_ptr<Shelf> open_sif_shelf(const fs::path& folder) { return std::make_unique<SifShelf>(folder); }

std::unique_ptr<Shelf> open_snapshot_shelf(const fs::path& folder) { return std::make_unique<SnapshotShelf>(folder); }

}  // namespace cswbuild::history
