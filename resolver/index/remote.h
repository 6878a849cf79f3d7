#pragma once

#include <chrono>
#include <set>
#include <string>

#include "resolver/indexes.h"
#include "resolver/release.h"

namespace cswbuild::resolver {

/// A run that is not patient takes an index for dead once it has sent nothing of any page for this long.
constexpr std::chrono::milliseconds silence_limit{2500};

/// What such a run may lose on all dead indexes together.
constexpr std::chrono::milliseconds silence_budget{2900};

struct IndexReply {
  Answers answers;
  std::optional<Error> failure;            ///< Why some releases have no answer.
  std::set<std::string> denied;            ///< Those of them that got a 403, and may be put to the next index.
  std::chrono::milliseconds time_lost{0};  ///< Spent waiting in vain.
};

/// Asks an index over HTTP about many releases at once. What goes wrong is in the reply, and is never thrown.
/// `answered_before` says that it has lately answered this user about other releases.
IndexReply ask_remote_index(const Index& index, const Releases& releases, bool answered_before, const Connect& connect,
                            std::chrono::milliseconds patience);

}  // namespace cswbuild::resolver
