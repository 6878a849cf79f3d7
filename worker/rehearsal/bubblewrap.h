#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/process.h"

namespace cswbuild::worker {

/// A bubblewrap that starts on this machine, and what the kernel lets it do.
struct Bubblewrap {
  std::string program;
  bool has_own_processes = false;  ///< In some containers it must share the machine's `/proc`.
  bool discards_writes = false;    ///< Whether it can put an overlay on folders. Otherwise it can only refuse writes.

  /// Starts the words that make a sandbox with no network. The root comes next, and then `devices`.
  [[nodiscard]] Command start() const;
  [[nodiscard]] Command devices() const;

  /// Shows `source` at `place`, and keeps what is written there from reaching it.
  [[nodiscard]] Command protect(const std::string& source, const std::string& place) const;
};

/// The system's comes first, since some kernels allow namespaces to that one alone. Then comes the one that the
/// portable program carries.
std::vector<std::string> bubblewraps_at_hand();

/// The most able of the programs, or nothing if none can make a namespace. `folders` are those that it is to protect.
std::optional<Bubblewrap> try_bubblewraps(const std::vector<std::string>& programs,
                                          const std::vector<std::string>& folders);

}  // namespace cswbuild::worker
