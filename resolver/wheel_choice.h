#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pyspec/tags.h"
#include "resolver/release.h"

namespace cswbuild::resolver {

/// The wheel among `files` that suits `target` best, or null. One with just the `preferred_tags`, such as an
/// installed distribution's, wins if it fits at all; otherwise a yanked one comes last.
const PublishedFile* best_wheel(const PublishedFiles& files, const pyspec::Target& target,
                                const std::vector<std::string>& preferred_tags = {});

/// The wheel with just these tags and this build tag, whether or not an installer would choose it today, or null.
const PublishedFile* exact_wheel(const PublishedFiles& files, const std::vector<std::string>& tags,
                                 std::string_view build);

struct WheelCandidate {
  bool has_other_tags = false;
  std::size_t rank = 0;
  const PublishedFile* file = nullptr;
};

/// The wheels that a distribution with these `tags` may have been installed from, the likeliest first.
/// A wheel that was renamed after it was built has other tags in its WHEEL file than in its name.
std::vector<WheelCandidate> candidate_wheels(const PublishedFiles& files, const std::vector<std::string>& tags,
                                             const pyspec::SupportedTags& supported);

}  // namespace cswbuild::resolver
