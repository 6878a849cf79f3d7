#pragma once

#include "history/named_removal.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

struct ImagesRequest {
  fs::path history_folder;
  std::optional<fs::path> cache_folder;  ///< Where to remember the manifests that have been read.
  std::vector<registry::Location> places;
  bool looks_further = true;  ///< In all the places that the history knows, too.
  std::function<registry::StoreOptions(const registry::Location& repository)> options_for;
};

/// The most recently used first. A place that cannot be read costs a warning, and its images are listed as recorded.
std::vector<history::KnownImage> list_images(const ImagesRequest& request, Observer& observer);

struct PruneRequest {
  history::Rules rules;
  std::vector<history::NamingSetting> settings;
  bool ignores_queue = false;
  bool is_dry_run = false;
};

struct PruneResult {
  history::Pruned here;
  history::Pruned in_registries;  ///< Their bytes are freed only when a registry collects its garbage.
  std::vector<Error> failures;    ///< One place's does not stop the others.
};

PruneResult prune_images(const ImagesRequest& request, const PruneRequest& pruning, Observer& observer);

/// Removes images from a layout by their tags. The rules of `pruning` play no part.
history::NamesRemoved remove_named_images(const fs::path& layout, const history::NamedRemoval& removal,
                                          const fs::path& history_folder, const PruneRequest& pruning);

}  // namespace cswbuild::pipeline
