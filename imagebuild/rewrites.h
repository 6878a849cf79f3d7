#pragma once

#include <map>
#include <string>
#include <string_view>

#include "imagebuild/contents.h"

namespace cswbuild::imagebuild {

/// The new text of the files that name the venv's path, by their index in `Environment::files`.
struct Rewrites {
  std::map<std::size_t, std::string> texts;
  Findings findings;
};

/// Repoints scripts and `.pth` files to the prefix.
Rewrites rewrite_host_paths(const scanner::Environment& environment, Memo& memo);

}  // namespace cswbuild::imagebuild
