#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pyspec/marker.h"
#include "resolver/release.h"
#include "support/error.h"
#include "support/stream.h"

namespace cswbuild::resolver {

constexpr std::uint64_t requirements_size_limit = 16 * MiB;
constexpr std::size_t requirements_nesting_limit = 32;

/// One line of a requirements file: `numpy==2.1.0; python_version >= "3.10" --hash=sha256:...`.
struct Pin {
  Release release;
  std::optional<pyspec::Marker> marker;
  std::vector<std::string> hashes;  ///< As a `PublishedFile` spells them. With any, no other file will do.
};

struct PinnedRequirements {
  std::vector<Pin> pins;
  std::optional<std::string> index_url;
  std::vector<std::string> extra_index_urls;
};

/// Reads pip's requirements files, and those that they name with `-r`, each once. They may be in UTF-8, or in UTF-16
/// with a byte order mark. A line that does not pin one version is a usage error that gives the file and the line.
PinnedRequirements read_requirements(const std::vector<fs::path>& files);

}  // namespace cswbuild::resolver
