#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.h"

namespace cswbuild::contents {

/// Compiles Python source in interpreters that stay running: one for each thread that asks at once.
class Compiler {
 public:
  explicit Compiler(fs::path interpreter) : interpreter_(std::move(interpreter)) {}

  /// The marshalled code, or an empty string for a source that does not compile. A failure that may pass, such as
  /// a lack of memory, is an error that names `path`.
  std::string compile(std::string_view source, std::string_view path);

 private:
  std::unique_ptr<Process> take_process();

  fs::path interpreter_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Process>> idle_;
};

}  // namespace cswbuild::contents
