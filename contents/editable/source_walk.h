#pragma once

#include "scanner/editable.h"

namespace cswbuild::contents {

/// Where an editable source goes in the image.
struct Placement {
  scanner::EditableSource source;
  std::string host_folder;   ///< The project, or the nearest folder above it that holds all its roots.
  std::string image_folder;  ///< As an entry spells it.

  /// For a resolved path in `host_folder`.
  [[nodiscard]] std::string in_image(std::string_view path) const;
  [[nodiscard]] bool in_roots(std::string_view path) const;
};

/// What is under the roots. Paths are this machine's.
struct SourceListing {
  Entries entries;                        ///< What ships unless it holds a credential, unsorted.
  std::vector<std::string> ignored_data;  ///< What git ignores in a package, other than Python files.
  std::vector<std::string> ignored;       ///< What it ignores elsewhere.
};

/// Whatever else is left out and might be missed is added to `findings`.
SourceListing list_source(const Placement& placement, Memo& memo, unsigned jobs, Findings& findings);

/// `list_source`, or something that remembers what that gave.
using SourceLister = std::function<SourceListing(const Placement&, Memo&, unsigned jobs, Findings&)>;

}  // namespace cswbuild::contents
