#pragma once

#include "export/dir/output.h"
#include "pipeline/logbook.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

/// Holds an OCI image that this run did not build. If it has cswbuild's tag, without which no prune would remove it, it
/// is claimed too, and its name in the history is returned.
std::optional<registry::Location> keep_from_prunes(const Endpoint& image, registry::Store& store,
                                                   const registry::Digest& digest, Logbook& logbook);

/// Holds and claims an OCI image that this run did not build, and makes sure that all of it can be pulled. Returns a
/// name for it that no later build moves.
registry::Location take_existing_image(const Endpoint& image, Logbook& logbook);

/// How closely a snapshot that is there already is checked. `--no-cache` asks for every file.
exports::DamageCheck damage_check_for(const VenvRequest& request);

void require_whole_snapshot(const registry::Location& snapshot, exports::DamageCheck check, unsigned jobs);

/// Holds and claims a snapshot that this run did not build, and makes sure that it is whole.
exports::Snapshot take_existing_snapshot(const registry::Location& snapshot, Logbook& logbook, unsigned jobs,
                                         exports::DamageCheck check = exports::DamageCheck::touched_folders);

/// Holds a SIF. One that `exec` wrote is claimed too. Returns its name, behind any links.
registry::Location take_existing_sif(const fs::path& file, Logbook& logbook);

/// Gives a SIF that cswbuild wrote a second name, which stands for its content and outlasts the next build to `file`.
/// Nothing for another tool's SIF, and for one that has such a name already.
std::optional<fs::path> pin_sif(const fs::path& file);

}  // namespace cswbuild::pipeline
