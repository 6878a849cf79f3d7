#pragma once

#include <array>
#include <variant>

#include "explain/patch.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

struct PatchRequest {
  /// Each is an image or a snapshot, or a venv as this build would ship it.
  std::array<std::variant<Endpoint, BuildRequest>, 2> sides;
  std::optional<fs::path> root;  ///< The restored venv that the patch is for, if that is known.
  unsigned jobs = 1;
};

struct VenvPatch : explain::Patch {
  std::vector<std::string> additions;    ///< The names of those that differ in a way that no file shows.
  std::vector<std::string> naming_root;  ///< The patched files whose text has the venv's own path.
};

/// What turns the first side into the second, with both as `restore` would write them. Of an image it fetches only the
/// layers that can differ. No finding about a venv stops it.
VenvPatch patch_between(const PatchRequest& request, Observer& observer);

}  // namespace cswbuild::pipeline
