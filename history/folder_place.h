#pragma once

#include "history/place.h"

namespace cswbuild::history {

/// What the places on a filesystem share: each claim is an empty file, and the lock is a `FileLock`.
class FolderPlace : public Place {
 public:
  explicit FolderPlace(fs::path folder) : folder_(std::move(folder)) {}

  bool has_claim(const Location& image, const std::string& claimant) final;
  void add_claim(const Location& image, const std::string& claimant) final;
  std::optional<std::set<std::string>> await_claimants(const Location& image) final;
  void with_lock(const std::function<void(Deadline)>& prune) final;
  void release(std::vector<Release>& releases, Deadline deadline, Progress& progress) final;

 protected:
  [[nodiscard]] const fs::path& folder() const { return folder_; }

  /// The claimants of each image, by its key.
  [[nodiscard]] std::map<std::string, std::set<std::string>> claims() const;

  /// Whether this user owns a file. Unset if there is none.
  static std::optional<bool> is_own_file(const fs::path& path);

 private:
  [[nodiscard]] virtual bool exists(const Location& image) const = 0;

  /// Tells `removed` of each image as it goes.
  virtual void remove(const std::set<Location>& images, const std::function<void(const Location&)>& removed) = 0;

  [[nodiscard]] fs::path claims_folder() const { return folder_ / "cswbuild-claims-v1"; }
  [[nodiscard]] fs::path lock_file() const { return folder_ / ".claims.lock"; }

  fs::path folder_;
};

}  // namespace cswbuild::history
