#pragma once

#include "history/pruning.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

struct ImagesRequest {
  fs::path history_folder;
  std::vector<std::string> places;  ///< Each is named as an output is.
  bool looks_further = true;        ///< In all that the history knows, too.
  fs::path own_folder;              ///< All that is under it is this user's.
  std::string login_name;           ///< So is a repository whose name ends with this.
  std::function<Endpoint(const std::string& place)> reach;
};

/// The most recently used first. A place that cannot be read costs a warning, and its images are listed as recorded.
std::vector<history::Record> list_images(const ImagesRequest& request, Findings& findings);

struct PruneResult {
  history::Pruned here;
  history::Pruned in_registries;  ///< Their bytes are freed only when a registry collects its garbage.
  std::vector<Error> failures;    ///< One place's does not stop the others.
};

PruneResult prune_images(const ImagesRequest& request, const history::Rules& rules, bool dry_run);

/// The image of a job, if `path` is its `image.json` or the folder of that; of its latest job, if it is a model folder.
std::optional<std::string> image_of_run(const fs::path& path);

/// Whether it is one of those. It reads no record.
bool is_run(const fs::path& path);

}  // namespace cswbuild::pipeline
