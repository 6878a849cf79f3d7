#pragma once

#include "history/place.h"

namespace cswbuild::history {

// A registry has no locks, so a tag stands in for one. A prune first puts up a notice and then lists the claims. A
// build first adds its claim and then lists the notices. Whichever is later sees the other: the prune keeps the image,
// or the build waits, and publishes the image again if it is gone. A notice that stays up for a minute is a dead
// prune's.

/// Tells other runs, while it lives, that images are being removed from a repository.
class PruneNotice {
 public:
  /// Waits for other prunes. Fails if the registry deletes nothing, so that no notice is left up for good.
  explicit PruneNotice(registry::Store& store);
  PruneNotice(const PruneNotice&) = delete;
  PruneNotice& operator=(const PruneNotice&) = delete;
  ~PruneNotice();

  /// Until when it is safe to start a removal.
  [[nodiscard]] Deadline deadline() const { return deadline_; }

 private:
  bool put_up();

  registry::Store& store_;
  std::string tag_;
  registry::Digest digest_;
  Deadline deadline_;
};

/// Waits until the notices that are up now are gone, and returns the repository's tags as they are then.
std::vector<std::string> await_prunes(registry::Store& store);

}  // namespace cswbuild::history
