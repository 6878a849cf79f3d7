#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

// `support` is inline, so that every other folder names `Error`, `Entry` and `Finding` plainly.
namespace cswbuild::inline support {

namespace fs = std::filesystem;

/// Why the program stops. The value is its exit status.
enum class Failure {
  unfinished = 1,  ///< The network, a registry or a disk let us down.
  usage = 2,       ///< A wrong call, setting or input path.
  checks = 3,      ///< The venv would not work on the workers.
};

/// The one error type. The message says what failed and where; the hint says what to do about it.
/// Both start in lower case, end without a full stop, and put literals in backticks.
class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message, std::string hint = {}, std::string code = {});

  /// A failed system call: "cannot read `/a/b`: Permission denied".
  static Error system(std::string_view action, const fs::path& path, int error_number);

  /// Text or bytes that a parser refuses. The caller knows where they came from, and adds that with `within`.
  static Error malformed(const std::string& message);

  /// This error with its place in front: "`/a/RECORD`: line 3: ...".
  [[nodiscard]] Error within(std::string_view place) const;

  [[nodiscard]] Failure failure() const { return failure_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }

  /// A stable name for the kind of error, where a caller or a script tells it from others; else empty.
  [[nodiscard]] const std::string& code() const { return code_; }

 private:
  Failure failure_;
  std::string hint_;
  std::string code_;
};

}  // namespace cswbuild::inline support
