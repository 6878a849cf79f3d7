#pragma once

#include <map>
#include <string>

#include "contents/contents.h"
#include "contents/editable/sources.h"

namespace cswbuild::contents {

/// The new text of the files that name the venv's path, by their index in `Environment::files`.
struct Rewrites {
  std::map<std::size_t, std::string> texts;
  std::map<std::size_t, Entry> relocated;  ///< Those that conda wrote it in, which may be large. These come first.
  std::map<std::string, std::string> project_urls;  ///< Where each editable install is in the image, by its name.
  Findings findings;
};

/// Repoints scripts, `.pth` files, editable installs and the environment's `relocations` to the prefix.
Rewrites rewrite_host_paths(const scanner::Environment& environment, const Placements& placements,
                            const BasePython& base, Memo& memo, unsigned jobs);

}  // namespace cswbuild::contents
