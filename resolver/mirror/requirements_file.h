#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pyspec/marker.h"
#include "resolver/release.h"
#include "support/error.h"
#include "support/finding.h"
#include "support/stream.h"

namespace cswbuild::resolver {

constexpr std::uint64_t requirements_size_limit = 16 * MiB;
constexpr std::size_t requirements_nesting_limit = 32;
constexpr std::size_t unusable_lines_limit = 1000;

/// One line of a requirements file: `numpy==2.1.0; python_version >= "3.10" --hash=sha256:...`.
struct Pin {
  Release release;
  std::optional<pyspec::Marker> marker;
  std::vector<std::string> hashes;     ///< As a `PublishedFile` spells them. With any, no other file will do.
  std::optional<PublishedFile> wheel;  ///< Set where the line gives its URL or path.
};

struct PinnedRequirements {
  std::vector<Pin> pins;
  std::vector<Pin> constraints;
  std::optional<std::string> index_url;
  std::vector<std::string> extra_index_urls;
  std::vector<std::string> find_links;
  bool no_index = false;
  Findings findings;  ///< One for each line that nothing can be mirrored for.
};

/// Reads pip's requirements files, and those that they name with `-r` or `-c`, each once. They may be in UTF-8, or in
/// UTF-16 with a byte order mark. A required file that cannot be read, or an index that is malformed, is a usage error.
PinnedRequirements read_requirements(const std::vector<fs::path>& files);

}  // namespace cswbuild::resolver
