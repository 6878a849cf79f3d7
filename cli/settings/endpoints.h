#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/settings/settings.h"
#include "registry/store.h"

namespace cswbuild::cli {

// Where images come from and go to, as the settings and operands say. Each `source` is its setting's.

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

using Output = std::variant<registry::Location, Export>;

struct CopyRequest {
  Endpoint source;
  Endpoint destination;
  std::vector<std::string> tags;
};

/// How to reach a registry, with no login.
registry::StoreOptions connection_of(const Settings& settings);

/// Any IMAGE operand, to be read. The login in the variables goes with it only to the host of `registry`.
Endpoint image_endpoint(const Settings& settings, const std::string& operand);

/// The `registry`, which must be set, to push to.
Endpoint registry_endpoint(const Settings& settings);

/// The login in the variables goes to the destination's host alone.
CopyRequest copy_request(const Settings& settings, const std::string& source, const std::string& destination);

/// Where an image goes when no output is named.
registry::Location default_layout();

/// Unset unless the base is `sif:FILE`.
std::optional<fs::path> sif_base_of(const Settings& settings);

/// Unset for `host` and for a SIF. It gets the login as an IMAGE operand does.
std::optional<Endpoint> base_of(const Settings& settings);

/// What `output` names, or else the default layout.
Output output_of(const Settings& settings);
const fs::path& path_of(const Output& output);

/// An output that is a store, to push to.
Endpoint output_endpoint(const Settings& settings, registry::Location location);

std::vector<std::string> tags_of(const Settings& settings);

/// The one to ask for of an image that has several.
registry::Platform this_platform();

}  // namespace cswbuild::cli
