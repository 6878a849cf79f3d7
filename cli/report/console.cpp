#include "cli/report/console.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "cli/report/render.h"
#include "support/error.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

void write_output(std::string_view text) {
  if (const int failure = write_stream(STDOUT_FILENO, text); failure != 0) {
    throw Error(Failure::unfinished,
                fmt::format("cannot write the result to standard output: {}", std::generic_category().message(failure)),
                "check the file or the program that it goes to");
  }
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

int write_stream(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = ::write(descriptor, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

Streams standard_streams() {
  Streams streams{.output = write_output, .messages = [](std::string_view text) { write_stream(STDERR_FILENO, text); }};
  if (::isatty(STDOUT_FILENO) != 0) {
    streams.output = [](std::string_view text) { write_output(printable_lines(text)); };
  }
  if (::isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb") {
    streams.columns = terminal_columns;
    streams.colour = !environment_variable("NO_COLOR");
  }
  return streams;
}

void Console::say(std::string_view line, Verbosity least) {
  if (verbosity_ >= least) {
    replace_live_line(printable(line) + "\n", false);
  }
}

void Console::show(const Finding& finding) {
  if (verbosity_ > Verbosity::quiet || finding.level == Level::error) {
    const auto render = finding.code == Code::checks_failed ? render_verdict : render_finding;
    replace_live_line(render(finding, streams_.colour), false);
  }
}

void Console::set_live_line(std::string_view line) {
  if (on_terminal()) {
    // A line that wrapped could not be erased.
    replace_live_line(printable(line).substr(0, streams_.columns() - 1), !line.empty());
  }
}

void Console::replace_live_line(const std::string& text, bool is_live) {
  const std::scoped_lock lock(mutex_);
  streams_.messages((std::exchange(has_live_line_, is_live) ? "\r\x1b[K" : "") + text);
}

}  // namespace cswbuild::cli
