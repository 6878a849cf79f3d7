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

/// Takes out the distributions with these normalised names, their findings, and the files that no other owns.
Exclusions exclude_distributions(scanner::Environment& environment, const std::vector<std::string>& names);

/// Takes out the files whose indexes are marked, as if the venv never had them.
void remove_files(scanner::Environment& environment, const std::vector<bool>& marked);

}  // namespace cswbuild::contents
