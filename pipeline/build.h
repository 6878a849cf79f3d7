#pragma once

#include "export/dir/output.h"
#include "export/sif/output.h"
#include "pipeline/draft.h"

namespace cswbuild::pipeline {

// Each use case throws an `Error` if it fails, after it has given its findings to the observer.

/// What a build wrote.
struct Outputs {
  std::optional<imagebuild::PublishedImage> published;  ///< Set if the request has a target.
  std::string image_name;                               ///< What the first target calls it.
  std::optional<exports::Snapshot> snapshot;
  std::optional<exports::Sif> sif;
  registry::Location known_as;  ///< What the history calls the image, or else the SIF or the snapshot.
};

Outputs build(const BuildRequest& request, Observer& observer);

/// A build up to the plan. Returns how many errors were allowed.
std::size_t check_venv(const BuildRequest& request, Observer& observer);

/// A build whose only output is the cache. It goes on whatever the checks find.
imagebuild::PublishedImage foresee(const BuildRequest& request, Observer& observer);

/// The files of a venv that no package owns.
struct UnownedFiles {
  std::vector<std::string> all;
  std::vector<std::string> added;  ///< Those that do not come with every venv.
};

struct Scanned {
  UnownedFiles unowned;
  scanner::OutsidePackages outside;
};

/// The observer gets the venv's own packages, with their edits.
Scanned scan(const VenvRequest& request, const std::vector<std::string>& excluded, Observer& observer);

/// The last stage of a build, for a use case that has checks of its own before it. With a `sif_folder`, a SIF goes
/// there, under a name that stands for its content.
Outputs write_outputs(const BuildRequest& request, DraftedVenv drafted, Session& session,
                      const std::optional<fs::path>& sif_folder = {});

}  // namespace cswbuild::pipeline
