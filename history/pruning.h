#pragma once

#include "history/shelf.h"
#include "support/finding.h"

namespace cswbuild::history {

/// An image on a shelf, with what the history knows of it.
struct Holding {
  Record record;
  bool is_users = false;
  std::string kept_by;
};

/// The most recently used first. One that the history did not know enters it: as used when it was made or, where even
/// that is not known, now.
std::vector<Holding> take_stock(Shelf& shelf, const History& history);

/// An image goes only if each rule that is set lets it.
struct Rules {
  std::optional<std::chrono::days> older_than;
  std::optional<std::size_t> keep;  ///< On each shelf.
  std::chrono::days grace{14};      ///< For how long a job protects its image.
  std::string named_image;          ///< The one that the user's settings give to every job.
};

/// A job that is queued or running.
struct QueuedJob {
  std::string id;
  std::vector<std::string> other_ids;  ///< As of a job array.
  std::string text;                    ///< All that can be read of it, such as its script.
};

struct Spared {
  std::string image;
  std::string reason;
};

struct Pruned {
  std::vector<Record> removed;
  std::vector<Spared> spared;  ///< Those that the rules alone would have let go.
  std::uint64_t freed_bytes = 0;
};

/// Adds to `pruned` as it goes, so that a failure still tells what is gone.
void prune(Shelf& shelf, const History& history, const Rules& rules, const std::vector<QueuedJob>& queue, bool dry_run,
           Pruned& pruned);

}  // namespace cswbuild::history
