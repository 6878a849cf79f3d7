#pragma once

#include "export/dir/output.h"
#include "export/sif/output.h"
#include "imagebuild/publish.h"
#include "pipeline/decide.h"

namespace cswbuild::pipeline {

/// What a build wrote.
struct Outputs {
  std::optional<imagebuild::PublishedImage> published;  ///< Set if the request has a target.
  std::string image_name;                               ///< That image's name in the first target, as podman takes it.
  std::optional<exports::Snapshot> snapshot;
  std::optional<exports::Sif> sif;
  registry::Location known_as;  ///< What the history calls the image, or else the SIF or the snapshot.
};

/// Writes the draft to each of the request's outputs, and notes that in the history. With a `sif_folder`, a SIF goes
/// there, under a name that stands for its content.
Outputs write_outputs(const BuildRequest& request, Decision decision, Session& session,
                      const std::optional<fs::path>& sif_folder = {});

/// Writes a snapshot, claims and tags it, and notes it in the history.
exports::Snapshot publish_snapshot(const fs::path& folder, const exports::SnapshotSource& source,
                                   const std::vector<std::string>& tags, Session& session);

/// Finds the hand edits among the files that ship, and reports them. Publishing an image finds them by itself.
void report_shipped_edits(const imagebuild::Draft& draft, const scanner::Environment& environment, Session& session);

/// Starts to check the latest snapshot of a `dir:` output, which most builds use again, so that this is done while the
/// venv is scanned.
void check_output_early(const BuildRequest& request, Session& session);

}  // namespace cswbuild::pipeline
