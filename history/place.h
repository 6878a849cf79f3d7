#pragma once

#include <functional>
#include <memory>

#include "history/history.h"
#include "registry/store.h"
#include "support/cache/memo.h"
#include "support/progress.h"

namespace cswbuild::history {

/// An image that cswbuild made, as its place tells of it.
struct StoredImage {
  ImageInfo info;
  std::set<std::string> claimants;
  std::string kept_by;               ///< A name that a user gave it, in words: "the tag `june`".
  std::vector<std::string> aliases;  ///< Names that cswbuild gave it, and that a setting may use.
  bool may_be_removed = true;        ///< False where this user lacks the permissions.
};

/// What a prune does to one image.
struct Release {
  Location image;
  std::set<std::string> claimants;  ///< Those whose claims go.
  bool removes_image = false;
  bool is_done = false;
};

using Deadline = std::chrono::steady_clock::time_point;

/// A repository, a layout, a `dir:` output or a folder of SIFs. Beside its images it records who claims each.
class Place {
 public:
  /// Following the tags that can move takes a request for each, and only that finds `kept_by` and `aliases`.
  enum class Tags { ignored, followed };

  Place() = default;
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  virtual ~Place() = default;

  /// A place that is not there has none.
  virtual std::vector<StoredImage> list(Tags tags, Memo& memo, Progress& progress) = 0;

  /// Whose an image is, for one that has no claim. Unset where the place does not show it.
  [[nodiscard]] virtual std::optional<bool> is_users(const Location& image) const = 0;

  /// The bytes that only these images of the latest list take. Ask before they are removed.
  virtual std::uint64_t bytes_only_in(const std::set<Location>& images) = 0;

  virtual bool has_claim(const Location& image, const std::string& claimant) = 0;

  /// It may do nothing if the image is gone.
  virtual void add_claim(const Location& image, const std::string& claimant) = 0;

  /// Waits for any prune that may have missed a claim which was added just now. Nothing if the image is then gone.
  virtual std::optional<std::set<std::string>> await_claimants(const Location& image) = 0;

  /// Calls `prune` while other prunes and `await_claimants` wait. They wait until the deadline at least.
  virtual void with_lock(const std::function<void(Deadline)>& prune) = 0;

  /// Carries out as many as the deadline allows. An image's referrers go with it.
  virtual void release(std::vector<Release>& releases, Deadline deadline, Progress& progress) = 0;
};

/// `is_users` says that all in it is this user's, unless it is claimed.
std::unique_ptr<Place> open_repository(const Location& place, std::shared_ptr<registry::Store> store, bool is_users);
std::unique_ptr<Place> open_layout_place(const Location& place, bool is_users);

std::unique_ptr<Place> open_snapshot_folder(const fs::path& folder);

/// `is_cswbuilds` says whether cswbuild wrote a file.
std::unique_ptr<Place> open_sif_folder(const fs::path& folder, std::function<bool(const fs::path&)> is_cswbuilds);

}  // namespace cswbuild::history
