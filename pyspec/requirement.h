#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pyspec/marker.h"
#include "pyspec/specifier.h"

namespace cswbuild::pyspec {

/// A PEP 508 dependency, as in `Requires-Dist`: `requests[socks]>=2.8; extra == "web"`.
struct Requirement {
  std::string name;                 ///< Normalised.
  std::vector<std::string> extras;  ///< Normalised and sorted, each once.
  SpecifierSet specifier;
  std::string url;  ///< From "name @ url", else empty. It may hold a password.
  std::optional<Marker> marker;

  static std::optional<Requirement> parse(std::string_view text);

  /// For a message about text that `parse` refuses: the limit that it passes, after a colon. Empty if it passes none.
  static std::string limit_passed_by(std::string_view text);

  /// Whether it is needed on `target` when its owner was installed with `extra`, or with none.
  [[nodiscard]] bool applies(const Target& target, std::string_view extra = {}) const {
    return !marker || marker->holds(target, extra);
  }
};

/// A distribution, with one extra or with none.
using Demand = std::pair<std::string, std::string>;

/// The `Requires-Dist` lines of each distribution.
using RequirementLines = std::map<std::string, const std::vector<std::string>*>;

/// Follows requirements from `roots` through `installed`, with the extras that they ask of each other. `visit` gets
/// each line that applies once; a malformed one comes without its requirement. It is an error if the
/// lines to try for extras add up to more than 16 MiB.
void walk_requirements(
    const std::vector<std::string>& roots, const RequirementLines& installed, const Target& target,
    const std::function<void(const Demand&, const std::string& line, const std::optional<Requirement>&)>& visit);

}  // namespace cswbuild::pyspec
