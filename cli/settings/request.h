#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/settings/endpoints.h"

namespace cswbuild::cli {

// Settings become the pipeline's requests, and are judged, before any work starts.

using pipeline::BuildRequest;
using pipeline::VenvRequest;

/// Unset where there is no home.
std::optional<fs::path> cache_folder_of(const Settings& settings);
std::uint64_t cache_limit_of(const Settings& settings);

unsigned jobs_of(const Settings& settings);

VenvRequest venv_request(const Settings& settings, const Text& venv);
inline VenvRequest venv_request(const Settings& settings) { return venv_request(settings, settings.venv); }

/// Normalised names.
std::vector<std::string> exclusions_of(const Settings& settings);

std::vector<pipeline::Allowance> allowances_of(const Settings& settings);

/// The paths of `--allow secret-left-out:PATH`.
std::set<std::string> allowed_secrets_of(const Settings& settings);

/// A build but for its outputs.
BuildRequest image_request(const Settings& settings, VenvRequest venv, const Text& base);

/// An `output` that is not set is the default layout.
void add_output(const Settings& settings, const Text& output, BuildRequest& request);

/// Of `registry` and `output`, the one from the stronger source is the target; from the same source, both are.
void add_outputs(const Settings& settings, BuildRequest& request);

BuildRequest build_request(const Settings& settings);

/// As for a build, but no target is needed, and no index's saved answer is taken on trust.
BuildRequest check_request(const Settings& settings, const Text& venv);

/// As for a check, but a wheel cache must be named, and is made if it is missing. `stand_in` takes the place of a venv.
BuildRequest mirror_request(const Settings& settings, const std::optional<fs::path>& stand_in);

/// Nothing for a user with no home.
std::optional<fs::path> history_folder();

/// The warnings and notes that are not to be printed.
std::vector<pipeline::Allowance> mutes_of(const Settings& settings);

}  // namespace cswbuild::cli
