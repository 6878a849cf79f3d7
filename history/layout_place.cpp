#include <algorithm>

#include "history/folder_place.h"
#include "history/tag_survey.h"
#include "registry/local/layout_store.h"
#include "registry/local/layout_upkeep.h"

namespace cswbuild::history {
namespace {

class LayoutPlace final : public FolderPlace {
 public:
  LayoutPlace(const Location& place, bool is_users) : FolderPlace(place.path), place_(place), is_users_(is_users) {}

  std::vector<StoredImage> list(Tags tags, Memo& memo, Progress& progress) override {
    const auto store = registry::open_layout(folder(), registry::Access::pull);
    survey_ = TagSurvey(*store, place_, registry::list_layout(folder()), tags, memo, progress);
    std::vector<StoredImage> images = survey_.images();
    auto claimants = claims();
    for (StoredImage& image : images) {
      image.claimants = claimants[key_of(image.info.image)];
      if (const auto stat = stat_file(folder() / "blobs/sha256" / registry::Digest::parse(image.info.digest).hex())) {
        image.info.built = Time(std::chrono::milliseconds(stat->mtime_ns / 1'000'000));
      }
    }
    return images;
  }

  [[nodiscard]] std::optional<bool> is_users(const Location& /*image*/) const override {
    return is_users_ ? std::optional(true) : std::nullopt;
  }

  std::uint64_t bytes_only_in(const std::set<Location>& images) override { return survey_.bytes_only_in(images); }

 private:
  [[nodiscard]] bool exists(const Location& image) const override {
    return std::ranges::count(registry::list_layout(folder()), image.tag, &registry::Listing::name) > 0;
  }

  void remove(const std::set<Location>& images, const std::function<void(const Location&)>& removed) override {
    if (images.empty()) {
      return;
    }
    // Where another tool writes too, a blob that no image lists may be that tool's.
    registry::LayoutPruning pruning{.takes_strays = is_users_ || !survey_.has_foreign_images()};
    Location image = place_;
    for (const registry::Listing& listing : registry::list_layout(folder())) {
      image.tag = listing.name;
      if (images.contains(image)) {
        pruning.images.insert(listing.digest);
      }
    }
    registry::prune_layout(folder(), pruning);
    std::ranges::for_each(images, removed);
  }

  Location place_;
  bool is_users_;
  TagSurvey survey_;
};

}  // namespace

std::unique_ptr<Place> open_layout_place(const Location& place, bool is_users) {
  return std::make_unique<LayoutPlace>(place, is_users);
}

}  // namespace cswbuild::history
