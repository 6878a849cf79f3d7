#pragma once

#include "history/stock.h"
#include "history/uses.h"

namespace cswbuild::history {

/// Which images a prune lets go of. An image must meet each rule that is set.
struct Rules {
  std::optional<std::chrono::days> older_than;
  std::optional<std::size_t> keep;  ///< In each place.
  std::optional<std::string> venv;  ///< The one that it was built from.
  std::chrono::days grace{14};      ///< For how long an image stays after a job was given it.

  /// In place of the other rules, and of this user's own claims: all the claims of the user with this login name.
  std::optional<std::string> departed_user;
};

struct KeptImage {
  Location image;
  std::string reason;
};

struct Pruned {
  std::vector<KnownImage> removed;
  std::vector<KeptImage> kept;  ///< Those that the rules alone would have let go.
  std::uint64_t freed_bytes = 0;
  std::string doubt;  ///< If Slurm's jobs kept an image, `Uses::doubt`.
};

/// All that a prune works with, in any place.
struct Pruner {
  const History& history;
  Rules rules;
  UseSources uses;
  bool is_dry_run = false;
  Memo& memo;
  Progress& progress;
};

/// Gives up this user's claim on each image that the rules let go of, and removes those that nobody claims then. It
/// adds to `pruned` as it goes, so that a failure still tells what is gone.
void prune(Place& place, const Pruner& pruner, Pruned& pruned);

/// While it lives, none of this user's runs can take a hold. It is an error if that cannot be ensured.
class HistoryLock {
 public:
  explicit HistoryLock(const History& history);

 private:
  FileLock lock_;
};

/// "`alice`, `bob` still claim it".
std::string describe_claimants(const std::set<std::string>& claimants);

}  // namespace cswbuild::history
