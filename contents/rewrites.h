#pragma once

#include <map>
#include <string>

#include "contents/contents.h"
#include "contents/editable/sources.h"

namespace cswbuild::contents {

/// The new text of the files that name the venv's path, by their index in `Environment::files`.
struct Rewrites {
  std::map<std::size_t, std::string> texts;
  std::map<std::string, std::string> project_urls;  ///< Where each editable install is in the image, by its name.
  Findings findings;
};

/// Repoints scripts, `.pth` files and editable installs to the prefix.
Rewrites rewrite_host_paths(const scanner::Environment& environment, const Placements& placements,
                            const BasePython& base, Memo& memo);

}  // namespace cswbuild::contents
