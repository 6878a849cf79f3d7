#pragma once

#include "history/pruning.h"

namespace cswbuild::history {

/// What a user asks to have removed from a layout, whoever made it and however new it is.
struct NamedRemoval {
  std::vector<std::string> tags;  ///< An image goes with the last tag that a user gave it.
  bool all_images = false;
};

struct NamesRemoved {
  std::vector<KeptImage> kept;
  std::uint64_t freed_bytes = 0;
};

/// Keeps what is in use or claimed by others, as a prune does. Also frees what builds that failed have left. A tag that
/// the layout lacks is a usage error.
NamesRemoved remove_named(const fs::path& layout, const NamedRemoval& removal, const Pruner& pruner);

}  // namespace cswbuild::history
