#pragma once

#include <functional>
#include <string>

#include "support/fs/file.h"

namespace cswbuild::cluster {

// A job reaches its pre-step through a Unix socket with an abstract name, which leaves no file behind. Anybody on the
// machine can connect to such a socket, so each side checks that the other is the same user.

struct Listener {
  File socket;
  std::string name;
};

/// A job can connect from now on, and then waits until it is answered.
Listener listen_for_job();

/// Takes the next connection, reads to its end, and sends back what `answer` makes of that.
void answer_next(const File& listener, const std::function<std::string(std::string_view)>& answer);

}  // namespace cswbuild::cluster
