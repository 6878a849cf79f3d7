#include <unistd.h>

#include <cerrno>

#include "history/folder_place.h"
#include "support/text/text.h"

namespace cswbuild::history {
namespace {

/// `exec` names a SIF `csw-` and a hash of its content. Before version 0.3 it was `venv-` and a hash of the venv's
/// path.
bool is_name_of_execs(std::string_view name) {
  const auto parts = split_once(name, "-");
  return parts && (parts->first == "csw" || parts->first == "venv") &&
         parts->second.find_first_not_of("0123456789abcdef") == 16 && parts->second.substr(16) == ".sif";
}

class SifFolder final : public FolderPlace {
 public:
  SifFolder(fs::path folder, std::function<bool(const fs::path&)> is_cswbuilds)
      : FolderPlace(std::move(folder)), is_cswbuilds_(std::move(is_cswbuilds)) {}

  std::vector<StoredImage> list(Tags /*tags*/, Memo& /*memo*/, Progress& /*progress*/) override {
    auto claimants = claims();
    auto links = latest_links();
    std::vector<StoredImage> images;
    for (const std::string& name : names_in_if_readable(folder())) {
      const fs::path path = folder() / name;
      if (const auto stat = stat_file(path); stat && is_name_of_execs(name) && is_cswbuilds_(path)) {
        images.push_back({.info = {.image = Location::of_sif(path),
                                   .place = Location::of_sif(folder()),
                                   .built = Time(std::chrono::milliseconds(stat->ctime_ns / 1'000'000)),
                                   .size = stat->size},
                          .claimants = claimants[name],
                          .aliases = links[name]});
      }
    }
    return images;
  }

  [[nodiscard]] std::optional<bool> is_users(const Location& image) const override { return is_own_file(image.path); }

  std::uint64_t bytes_only_in(const std::set<Location>& images) override {
    std::uint64_t bytes = 0;
    for (const Location& image : images) {
      std::error_code gone;
      bytes += fs::hard_link_count(image.path, gone) == 1 ? stat_file(image.path).value_or(FileStat()).size : 0;
    }
    return bytes;
  }

 private:
  /// For each SIF's name, the links that say it is a venv's latest.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> latest_links() const {
    std::map<std::string, std::vector<std::string>> links;
    for (const std::string& name : names_in_if_readable(folder() / "latest")) {
      std::error_code no_link;
      links[fs::read_symlink(folder() / "latest" / name, no_link).filename()].push_back("latest/" + name);
    }
    return links;
  }

  [[nodiscard]] bool exists(const Location& image) const override { return stat_file(image.path).has_value(); }

  void remove(const std::set<Location>& images, const std::function<void(const Location&)>& removed) override {
    auto links = latest_links();
    for (const Location& image : images) {
      if (::unlink(image.path.c_str()) != 0 && errno != ENOENT) {
        throw Error::system("remove", image.path, errno);
      }
      for (const std::string& link : links[key_of(image)]) {
        ::unlink((folder() / link).c_str());
      }
      removed(image);
    }
  }

  std::function<bool(const fs::path&)> is_cswbuilds_;
};

}  // namespace

std::unique_ptr<Place> open_sif_folder(const fs::path& folder, std::function<bool(const fs::path&)> is_cswbuilds) {
  return std::make_unique<SifFolder>(folder, std::move(is_cswbuilds));
}

}  // namespace cswbuild::history
