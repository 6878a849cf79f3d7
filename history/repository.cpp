#include <algorithm>

#include "history/claims.h"
#include "history/prune_notice.h"
#include "history/tag_survey.h"
#include "registry/referrers.h"
#include "support/held.h"
#include "support/threads/parallel.h"

namespace cswbuild::history {
namespace {

/// A claim is an index that lists the image, under a tag of its own. It cannot be a further tag of the image, since
/// most registries delete no single tag. Registries, and cswbuild 0.2, also keep whatever an index lists.
class Repository final : public Place {
 public:
  Repository(Location place, std::shared_ptr<registry::Store> store, bool is_users)
      : place_(std::move(place)), store_(std::move(store)), is_users_(is_users) {}

  std::vector<StoredImage> list(Tags tags, Memo& memo, Progress& progress) override {
    const std::vector<std::string> names = store_->list_tags();
    registry::Catalogue listed;
    std::ranges::transform(names, std::back_inserter(listed),
                           [](const std::string& name) { return registry::Listing{name}; });
    survey_ = TagSurvey(*store_, place_, std::move(listed), tags, memo, progress);
    std::vector<StoredImage> images = survey_.images();
    auto claimants = claims_among(names);
    for (StoredImage& image : images) {
      image.claimants = claimants[key_of(image.info.image)];
    }
    return images;
  }

  [[nodiscard]] std::optional<bool> is_users(const Location& /*image*/) const override {
    return is_users_ ? std::optional(true) : std::nullopt;
  }

  std::uint64_t bytes_only_in(const std::set<Location>& images) override { return survey_.bytes_only_in(images); }

  bool has_claim(const Location& image, const std::string& claimant) override {
    return store_->find_digest(claim_name(image, claimant)).has_value();
  }

  void add_claim(const Location& image, const std::string& claimant) override {
    const auto manifest = store_->get_manifest(held(image.digest).text());
    if (!manifest) {
      return;
    }
    registry::Descriptor entry = manifest->descriptor();
    entry.platform = registry::Platform::of_this_machine();
    try {
      store_->put_manifest(registry::make_index({entry}, {{"cswbuild.claim.v1", claimant}}),
                           {claim_name(image, claimant)}, {});
    } catch (const Error& error) {
      if (error.code() != Code::blob_missing) {
        throw;
      }
    }
  }

  std::optional<std::set<std::string>> await_claimants(const Location& image) override {
    const std::vector<std::string> tags = await_prunes(*store_);
    const bool is_there = std::ranges::count(tags, key_of(image)) > 0;
    return is_there ? std::optional(claims_among(tags)[key_of(image)]) : std::nullopt;
  }

  void with_lock(const std::function<void(Deadline)>& prune) override {
    const PruneNotice notice(*store_);
    prune(notice.deadline());
  }

  void release(std::vector<Release>& releases, Deadline deadline, Progress& progress) override {
    parallel_for(releases.size(), concurrent_requests, [&](std::size_t i) {
      if (Deadline::clock::now() < deadline) {
        carry_out(releases[i]);
        ++progress.images_done;
      }
    });
  }

 private:
  /// The claims go first, since some registries keep an image for as long as an index lists it.
  void carry_out(Release& release) {
    for (const std::string& claimant : release.claimants) {
      if (const auto claim = store_->find_digest(claim_name(release.image, claimant))) {
        store_->remove_manifest(*claim);
      }
    }
    if (release.removes_image) {
      registry::remove_with_referrers(*store_, held(release.image.digest));
    }
    release.is_done = true;
  }

  Location place_;
  std::shared_ptr<registry::Store> store_;
  bool is_users_;
  TagSurvey survey_;
};

}  // namespace

std::unique_ptr<Place> open_repository(const Location& place, std::shared_ptr<registry::Store> store, bool is_users) {
  return std::make_unique<Repository>(place, std::move(store), is_users);
}

}  // namespace cswbuild::history
