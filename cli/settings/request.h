#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/settings/endpoints.h"
#include "imagebuild/draft.h"
#include "imagebuild/options.h"
#include "resolver/resolution.h"

namespace cswbuild::cli {

// Settings become these values, and are judged, before any work starts. Each `source` is its setting's.

/// What it takes to read a venv.
struct VenvRequest {
  fs::path path;       ///< As the user spelt it.
  fs::path real_path;  ///< Absolute, with no link in it.
  std::string source;
  std::optional<fs::path> cache_folder;  ///< Unset where nothing is to be kept.
  std::uint64_t cache_limit = 0;
  unsigned jobs = 1;
};

struct BuildRequest {
  VenvRequest venv;
  std::optional<Endpoint> base;      ///< Unset for `host` and for a SIF.
  std::optional<fs::path> sif_base;  ///< Absolute, with no link in it.
  std::vector<Endpoint> targets;     ///< The first names the image in the result.
  std::optional<Export> exported;    ///< A build has this, or a target, or both.
  std::vector<std::string> tags;
  bool sbom = false;
  std::vector<std::string> excluded;  ///< Normalised names.
  std::vector<std::string> allowed;   ///< Codes of errors.
  resolver::ResolveOptions resolve;
  bool verify = false;
  contents::Source source = contents::Source::automatic;
  imagebuild::BuildOptions build;
};

/// Unset where there is no home.
std::optional<fs::path> cache_folder_of(const Settings& settings);
std::uint64_t cache_limit_of(const Settings& settings);

VenvRequest venv_request(const Settings& settings);

/// Normalised names.
std::vector<std::string> exclusions_of(const Settings& settings);

/// Of `registry` and `output`, the one from the stronger source is the target; from the same source, both are.
BuildRequest build_request(const Settings& settings);

/// As for a build, but no target is needed, and no index's saved answer is taken on trust.
BuildRequest check_request(const Settings& settings);

/// As for a check, but a wheel cache must be named, and is made if it is missing. `stand_in` takes the place of a venv.
BuildRequest mirror_request(const Settings& settings, const std::optional<fs::path>& stand_in);

}  // namespace cswbuild::cli
