#pragma once

#include <string>
#include <vector>

#include "imagebuild/build.h"

namespace cswbuild::explain {

struct Change {
  std::string kind;     ///< "added", "removed", "upgraded", "downgraded", "edited", "restored" or "changed".
  std::string subject;  ///< A package's name, "(python)" or "(base)".
  std::string before;   ///< These two are versions or digests.
  std::string after;
  std::string file;  ///< Of an edit.
};

struct Difference {
  std::vector<Change> changes;                         ///< Empty unless both images have an inventory.
  std::vector<imagebuild::PublishedLayer> new_layers;  ///< Those of the second image that the first lacks.
  std::uint64_t push_bytes = 0;                        ///< Their size.
};

Difference compare(const imagebuild::PublishedImage& before, const imagebuild::PublishedImage& after);

}  // namespace cswbuild::explain
