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

/// What ships from under the roots, unsorted. What is left out and might be missed is added to `findings`.
Entries list_source(const Placement& placement, Memo& memo, Findings& findings);

}  // namespace cswbuild::contents
