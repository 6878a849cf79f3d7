#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// A distribution that the environment's Python would import from outside it.
struct OutsidePackage {
  std::string name;  ///< Normalised.
  std::string version;
  std::vector<std::string> requirements;
  ImportedFrom place = ImportedFrom::parent;
  std::string folder;      ///< The one on Python's path, with no link in it.
  std::string info_name;   ///< Of its dist-info or egg-info there.
  bool hides_own = false;  ///< Whether the environment has one of that name too, which Python finds later.
};

/// In the order in which Python searches, and so each name once.
using OutsidePackages = std::vector<OutsidePackage>;

/// `system_site_folders` are the interpreter's. A package that cannot be read is passed over.
OutsidePackages find_outside_packages(const Environment& environment, const std::vector<fs::path>& system_site_folders,
                                      Memo& memo);

/// The one that a module's file belongs to, or null.
const OutsidePackage* owner_among(const OutsidePackages& packages, const std::string& real_path, Memo& memo);

}  // namespace cswbuild::scanner
