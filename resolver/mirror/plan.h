#pragma once

#include <optional>
#include <vector>

#include "resolver/mirror.h"

namespace cswbuild::resolver {

/// A release that the mirror needs for one machine.
struct WheelNeed {
  Release release;
  const scanner::Distribution* installed = nullptr;  ///< Set where the wheel is to recreate this.
  pyspec::Target target;
  std::vector<std::string> hashes;
  Origin origin = Origin::unchecked;
  std::optional<PublishedFile> wheel;  ///< Unset where none is published that will do.
  bool refused_by_hashes = false;      ///< One fits, but has none of the `hashes`.
};

struct MirrorPlan {
  std::vector<WheelNeed> needs;  ///< The base has one of its own only where the interpreter's wheel does not serve it.
  Findings findings;
};

/// Asks the indexes anew, and never the folder itself.
MirrorPlan plan_mirror(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const MirrorOptions& options, Cache& cache, Memo& memo, const Connect& connect);

}  // namespace cswbuild::resolver
