#pragma once

#include <chrono>

#include "resolver/indexes.h"

namespace cswbuild::resolver {

/// An index that has answered nothing by then is dead. One that has answered is given far longer.
constexpr std::chrono::milliseconds first_answer_time{2500};

struct IndexReply {
  Answers answers;
  std::optional<Error> failure;  ///< Why some releases have no answer.
};

/// Asks an index over HTTP about many releases at once. What goes wrong is in the reply, and is never thrown.
/// `answered_before` says that it has lately answered this user about other releases.
IndexReply ask_remote_index(const Index& index, const Releases& releases, bool answered_before, const Connect& connect);

}  // namespace cswbuild::resolver
