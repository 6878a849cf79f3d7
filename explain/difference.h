#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "imagebuild/publish.h"

namespace cswbuild::explain {

struct Change {
  enum class Kind {
    added,
    removed,
    upgraded,
    downgraded,
    changed,  ///< The Python, the base, or a package in a way that no other kind tells.
    edited,
    restored,  ///< A hand edit is gone.
    file_added,
    file_removed,
  };

  Kind kind = Kind::changed;
  std::string subject;  ///< A package's name, "(python)", "(base)", "(unowned)", or a kind of addition: "(file)".
  std::string before;   ///< These two are versions or digests.
  std::string after;
  std::string file;

  bool operator==(const Change&) const = default;
};

/// "upgraded", "file-added".
std::string_view kind_name(Change::Kind kind);

/// "numpy upgraded from 1.25.0 to 1.26.4", "tqdm edited (tqdm/std.py)", "variable TZ added".
std::string change_in_words(const Change& change);

std::vector<Change> compare_inventories(const imagebuild::Inventory& before, const imagebuild::Inventory& after);

struct Difference {
  std::vector<Change> changes;                         ///< Empty unless both images have an inventory.
  std::vector<imagebuild::PublishedLayer> new_layers;  ///< Those of the second image that the first lacks.
  std::uint64_t push_bytes = 0;                        ///< Their size.
};

Difference compare(const imagebuild::PublishedImage& before, const imagebuild::PublishedImage& after);

}  // namespace cswbuild::explain
