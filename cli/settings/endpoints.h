#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/settings/settings.h"
#include "registry/store.h"

namespace cswbuild::cli {

// Where images come from and go to, as the settings and operands say. Each `source` is its setting's.

using pipeline::CopyRequest;
using pipeline::Endpoint;

/// How to reach a registry, with no login.
registry::StoreOptions connection_of(const Settings& settings);

/// Any IMAGE operand, to be read. The login in the variables goes with it only to the host of `registry`.
Endpoint image_endpoint(const Settings& settings, const std::string& operand);

/// The same for an image that is to be run, which may be a SIF too.
Endpoint runnable_endpoint(const Settings& settings, const std::string& operand);

/// The SIF that `sif:FILE` names, behind any links. Nothing for any other text.
std::optional<registry::Location> sif_named(const std::string& text);

/// The `registry`, which must be set, to push to.
Endpoint registry_endpoint(const Settings& settings);

/// The repositories of `cache-from`. They get the login as an IMAGE operand does.
std::vector<Endpoint> cache_endpoints(const Settings& settings);

/// The login in the variables goes to the destination's host alone.
CopyRequest copy_request(const Settings& settings, const std::string& source, const std::string& destination);

/// Where an image goes when no output is named.
registry::Location default_layout();

/// Of a base other than `host`. It gets the login as an IMAGE operand does.
Endpoint base_endpoint(const Settings& settings, const Text& base);

/// What `output` names, or else the default layout.
registry::Location output_of(const Text& output);

std::vector<std::string> tags_of(const Settings& settings);

}  // namespace cswbuild::cli
