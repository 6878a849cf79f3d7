#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pyspec/script.h"
#include "resolver/release.h"
#include "resolver/wheel.h"
#include "support/cache/memo.h"

namespace cswbuild::contents {

/// Where a published file is on this machine, once it is downloaded and checked. Called on many threads.
using FetchFile = std::function<fs::path(const resolver::PublishedFile&)>;

struct ListedMember {
  resolver::WheelFile file;
  Entry content;                      ///< Without a path. The wheel is fetched when this is first opened.
  std::optional<std::string> script;  ///< The text of a `#!python` script that installs to `bin`.
};

/// All that it takes to plan a wheel's layer.
struct WheelListing {
  std::string dist_info;
  std::vector<pyspec::EntryPoint> entry_points;
  std::vector<ListedMember> members;
};

/// A wheel that `memo` knows is neither fetched nor opened. Any other is read in full, and refused if it is unsound
/// or holds another release than its name says.
WheelListing list_wheel(const resolver::PublishedFile& published, const FetchFile& fetch, Memo& memo);

}  // namespace cswbuild::contents
