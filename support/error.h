#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/code.h"

// `support` is inline, so that every other folder names `Error`, `Entry` and `Finding` plainly.
namespace cswbuild::inline support {

namespace fs = std::filesystem;

/// Why the program stops. The value is its exit status.
enum class Failure {
  unfinished = 1,  ///< The network, a registry or a disk let us down.
  usage = 2,       ///< A wrong call, setting or input path.
  checks = 3,      ///< The venv would not work on the workers.
};

/// Why an HTTP request got no answer.
struct Unanswered {
  enum class Tls : std::uint8_t { sound, absent, client_certificate, wrong_name, expired, untrusted, other };

  std::string path;   ///< The URL's.
  std::string cause;  ///< In libcurl's words.
  Tls tls = Tls::sound;
};

/// The one error type. The message says what failed and where; the hint says what to do about it.
/// Both start in lower case, end without a full stop, and put literals in backticks.
class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message, std::string hint = {}, Code code = Code::none);

  Error(const std::string& message, std::string hint, Unanswered request);

  /// A failed system call: "cannot read `/a/b`: Permission denied".
  static Error system(std::string_view action, const fs::path& path, int error_number);

  /// Text or bytes that a parser refuses. The caller knows where they came from, and adds that with `within`.
  static Error malformed(const std::string& message);

  /// This error with its place in front: "`/a/RECORD`: line 3: ...".
  [[nodiscard]] Error within(std::string_view place) const;

  [[nodiscard]] Failure failure() const { return failure_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }

  /// The kind of error, where a caller or a script tells it from others.
  [[nodiscard]] Code code() const { return code_; }

  /// Whether a disk or a quota was full.
  [[nodiscard]] bool is_out_of_room() const { return is_out_of_room_; }

  /// Null unless the error is that of a request.
  [[nodiscard]] const Unanswered* unanswered() const { return unanswered_.get(); }

 private:
  Failure failure_;
  std::string hint_;
  Code code_;
  bool is_out_of_room_ = false;
  std::shared_ptr<const Unanswered> unanswered_;
};

}  // namespace cswbuild::inline support
