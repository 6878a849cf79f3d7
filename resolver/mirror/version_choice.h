#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pyspec/target.h"
#include "resolver/release.h"

namespace cswbuild::resolver {

/// The version to mirror of those in `files`: the newest that meets all `constraints`, and has a wheel for the first
/// of `targets` that is not yanked. A pre-release comes last, and one with wheels for all the targets first.
std::optional<std::string> choose_version(const PublishedFiles& files, const std::vector<pyspec::Target>& targets,
                                          const Releases& constraints);

}  // namespace cswbuild::resolver
