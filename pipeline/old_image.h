#pragma once

#include "pipeline/draft.h"

namespace cswbuild::pipeline {

/// An error for each package that the sidecars start from, that is `left_out` of an image, and that `base` lacks too.
Findings find_missing_sidecar_packages(const contents::Exclusions& left_out, const base::BaseFacts& base);

/// An image that a job is to run in place of a build.
struct OldImage {
  Selection venv;                     ///< The venv as it is now. Its findings are not reported.
  std::vector<std::string> packages;  ///< The image's, as far as they are known.
  Findings findings;                  ///< How the two differ.
};

/// Pulls no layer, unless the image's inventory lacks a package that the sidecars need.
OldImage examine_old_image(const Endpoint& place, const BuildRequest& request, Session& session);

}  // namespace cswbuild::pipeline
