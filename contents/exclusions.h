#pragma once

#include <string>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::contents {

/// A distribution that the user node has and the image is to lack.
struct Exclusion {
  std::string name;
  std::string version;
  std::vector<std::string> libraries;  ///< The names of its shared libraries, without their folders.
};

using Exclusions = std::vector<Exclusion>;

/// The environment's distributions that have these normalised names.
Exclusions find_exclusions(const scanner::Environment& environment, const std::vector<std::string>& names);

/// Without those distributions, their findings, and the files that no other owns.
scanner::Environment without_distributions(scanner::Environment environment, const std::vector<std::string>& names);

/// Without the files whose indexes are marked, as if the venv had never had them.
scanner::Environment without_files(scanner::Environment environment, const std::vector<bool>& marked);

}  // namespace cswbuild::contents
