#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <string_view>

#include "support/finding.h"
#include "support/stream.h"

namespace cswbuild::cli {

/// Where text goes.
struct Streams {
  Sink output;                           ///< Throws if the text is lost.
  Sink messages;                         ///< Never throws.
  std::function<std::size_t()> columns;  ///< Set only where the messages go to a terminal.
  bool colour = false;
};

/// Returns the error number, or 0. It allocates nothing.
int write_stream(int descriptor, std::string_view text);

/// This process's standard output and standard error. A terminal gets the output as `printable_lines`; a pipe or a
/// file gets its very bytes, since a script may read a path there.
Streams standard_streams();

enum class Verbosity { quiet, normal, verbose };

/// Prints messages, and keeps them clear of the live line. Safe to share between threads.
class Console {
 public:
  Console(Streams streams, Verbosity verbosity) : streams_(std::move(streams)), verbosity_(verbosity) {}

  [[nodiscard]] bool on_terminal() const { return static_cast<bool>(streams_.columns); }
  [[nodiscard]] Verbosity verbosity() const { return verbosity_; }

  /// One line, unless the user asked for less than `least`.
  void say(std::string_view line, Verbosity least = Verbosity::normal);

  /// An error is shown at any verbosity. One that only sums up those before it is shown as a verdict.
  void show(const Finding& finding);

  /// Replaces the live line of a terminal. An empty one removes it.
  void set_live_line(std::string_view line);

 private:
  void replace_live_line(const std::string& text, bool is_live);

  Streams streams_;
  Verbosity verbosity_;
  std::mutex mutex_;
  bool has_live_line_ = false;
};

}  // namespace cswbuild::cli
