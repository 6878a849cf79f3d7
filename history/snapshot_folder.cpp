#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "history/folder_place.h"
#include "support/fs/folder.h"
#include "support/fs/leftovers.h"
#include "support/fs/lock.h"

namespace cswbuild::history {
namespace {

bool is_snapshot_name(std::string_view name) {
  return name.size() == 20 && name.find_first_not_of("0123456789abcdef") == name.npos;
}

class SnapshotFolder final : public FolderPlace {
 public:
  using FolderPlace::FolderPlace;

  std::vector<StoredImage> list(Tags /*tags*/, Memo& /*memo*/, Progress& /*progress*/) override {
    if (!stat_file(folder() / "cswbuild-dir")) {
      return {};
    }
    auto claimants = claims();
    auto kept_by = links_to_snapshots();
    std::vector<StoredImage> images;
    for (const std::string& name : names_in_if_readable(snapshots())) {
      const fs::path path = snapshots() / name;
      const auto stat = stat_path(path);
      // A purge of scratch storage may have taken the manifest of one that is claimed.
      if (stat && is_snapshot_name(name) && (claimants.contains(name) || stat_file(path / "cswbuild-manifest"))) {
        images.push_back({.info = {.image = Location::of_snapshot(path),
                                   .place = Location::of_snapshot(folder()),
                                   .built = Time(std::chrono::milliseconds(stat->ctime_ns / 1'000'000))},
                          .claimants = claimants[name],
                          .kept_by = kept_by[name],
                          .may_be_removed = is_own_file(path) == true || ::access(path.c_str(), W_OK) == 0});
      }
    }
    return images;
  }

  [[nodiscard]] std::optional<bool> is_users(const Location& image) const override { return is_own_file(image.path); }

  /// Snapshots share files by hard links.
  std::uint64_t bytes_only_in(const std::set<Location>& images) override {
    std::map<ino_t, nlink_t> links_seen;
    std::uint64_t bytes = 0;
    std::vector<fs::path> trees = parts_unused_without(images);
    std::ranges::transform(images, std::back_inserter(trees), &Location::path);
    for (const fs::path& tree : trees) {
      std::error_code error;
      for (fs::recursive_directory_iterator item(tree, error); !error && item != fs::end(item); item.increment(error)) {
        struct stat raw{};
        if (::lstat(item->path().c_str(), &raw) == 0 && S_ISREG(raw.st_mode) &&
            ++links_seen[raw.st_ino] == raw.st_nlink) {
          bytes += raw.st_size;
        }
      }
    }
    return bytes;
  }

 private:
  [[nodiscard]] fs::path snapshots() const { return folder() / "snapshots"; }

  /// For each snapshot's name, a link that leads to it: a tag, `current`, or one that a user has made in the output.
  [[nodiscard]] std::map<std::string, std::string> links_to_snapshots() const {
    std::map<std::string, std::string> kept_by;
    for (const auto& [links, noun] : {std::pair(folder() / "tags", "tag"), {folder(), "link"}, {snapshots(), "link"}}) {
      for (const std::string& name : stat_path(links) ? names_in(links) : std::vector<std::string>()) {
        std::error_code ignored;
        if (fs::is_symlink(links / name, ignored)) {
          kept_by.emplace(real_location(links / name).filename(), fmt::format("the {} `{}`", noun, name));
        }
      }
    }
    return kept_by;
  }

  [[nodiscard]] bool exists(const Location& image) const override { return is_folder(image.path); }

  void remove(const std::set<Location>& images, const std::function<void(const Location&)>& removed) override {
    remove_leftovers(snapshots());
    for (const Location& image : images) {
      if (const std::error_code failure = withdraw_tree(image.path, [&] { removed(image); })) {
        throw Error::system("remove", image.path, failure.value());
      }
    }
    remove_unused_parts();
  }

  /// The parts that no other snapshot leads to. If a snapshot cannot be read, it may lead to any of them.
  [[nodiscard]] std::vector<fs::path> parts_unused_without(const std::set<Location>& images) const {
    std::vector<std::string> unused = names_in_if_readable(folder() / "parts");
    std::erase_if(unused, std::not_fn(is_snapshot_name));
    for (const std::string& name : unused.empty() ? std::vector<std::string>() : names_in(snapshots())) {
      const fs::path links = snapshots() / name / "cswbuild-parts";
      if (!is_snapshot_name(name) || images.contains(Location::of_snapshot(snapshots() / name))) {
        continue;
      }
      std::erase_if(unused, [&](const std::string& part) {
        struct stat raw{};
        return ::lstat((links / part).c_str(), &raw) == 0 || errno != ENOENT;
      });
    }
    std::vector<fs::path> parts;
    std::ranges::transform(unused, std::back_inserter(parts),
                           [&](const std::string& name) { return folder() / "parts" / name; });
    return parts;
  }

  /// A build has this lock from when it finds a part until its snapshot leads to that.
  void remove_unused_parts() const {
    if (parts_unused_without({}).empty()) {
      return;
    }
    const FileLock lock(folder() / ".lock");
    remove_leftovers(folder() / "parts");
    for (const fs::path& part : parts_unused_without({})) {
      if (!lock.is_held() || (is_own_file(part) != true && ::access(part.c_str(), W_OK) != 0)) {
        continue;
      }
      if (const std::error_code failure = withdraw_tree(part)) {
        throw Error::system("remove", part, failure.value());
      }
    }
  }
};

}  // namespace

std::unique_ptr<Place> open_snapshot_folder(const fs::path& folder) { return std::make_unique<SnapshotFolder>(folder); }

}  // namespace cswbuild::history
