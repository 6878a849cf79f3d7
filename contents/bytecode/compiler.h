#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.h"

namespace cswbuild::contents {

/// Compiles Python source in interpreters that stay running: one for each thread that asks at once, up to `jobs`.
class Compiler {
 public:
  Compiler(fs::path interpreter, unsigned jobs) : interpreter_(std::move(interpreter)), free_turns_(jobs) {}

  /// The marshalled code, or an empty string for a source that does not compile. A failure that may pass, such as
  /// a lack of memory, is an error that names `path`.
  std::string compile(std::string_view source, std::string_view path);

 private:
  /// Waits until fewer than `jobs` sources are being compiled, and counts as one of them while it lives.
  class Turn;

  std::unique_ptr<Process> take_process();

  fs::path interpreter_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  unsigned free_turns_;
  std::vector<std::unique_ptr<Process>> idle_;
};

}  // namespace cswbuild::contents
