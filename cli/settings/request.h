#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/settings/settings.h"
#include "imagebuild/build.h"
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

/// A place for images, and how to reach it.
struct Endpoint {
  registry::Location location;
  registry::StoreOptions options;
  std::string source;
};

/// An output that is no store, and is written from the planned entries.
struct Export {
  enum class Kind { directory, sif };

  Kind kind = Kind::directory;
  fs::path path;  ///< Absolute, with no link in it.
  std::string source;
};

struct BuildRequest {
  VenvRequest venv;
  std::optional<Endpoint> base;      ///< Unset for `host` and for a SIF.
  std::optional<fs::path> sif_base;  ///< Absolute, with no link in it.
  std::vector<Endpoint> targets;     ///< The first names the image in the result.
  std::optional<Export> exported;    ///< A build has this, or a target, or both.
  std::vector<std::string> tags;
  std::vector<std::string> excluded;  ///< Normalised names.
  std::vector<std::string> allowed;   ///< Codes of errors.
  resolver::ResolveOptions resolve;
  bool verify = false;
  imagebuild::Source source = imagebuild::Source::automatic;
  imagebuild::BuildOptions build;
};

struct CopyRequest {
  Endpoint source;
  Endpoint destination;
  std::vector<std::string> tags;
};

/// Any IMAGE operand, to be read. The login in the variables goes with it only to the host of `registry`.
Endpoint image_endpoint(const Settings& settings, const std::string& operand);

/// The `registry`, which must be set, to push to.
Endpoint registry_endpoint(const Settings& settings);

/// The login in the variables goes to the destination's host alone.
CopyRequest copy_request(const Settings& settings, const std::string& source, const std::string& destination);

/// Where an image goes when no output is named.
registry::Location default_layout();

/// Unset where there is no home.
std::optional<fs::path> cache_folder_of(const Settings& settings);
std::uint64_t cache_limit_of(const Settings& settings);

VenvRequest venv_request(const Settings& settings);

/// Unset unless the base is `sif:FILE`.
std::optional<fs::path> sif_base_of(const Settings& settings);

/// Of `registry` and `output`, the one from the stronger source is the target; from the same source, both are.
BuildRequest build_request(const Settings& settings);

/// As for a build, but no target is needed, and no index's saved answer is taken on trust.
BuildRequest check_request(const Settings& settings);

/// As for a check, but a wheel cache must be named, and is made if it is missing. `stand_in` takes the place of a venv.
BuildRequest mirror_request(const Settings& settings, const std::optional<fs::path>& stand_in);

}  // namespace cswbuild::cli
