#pragma once

#include <functional>
#include <string>

namespace cswbuild::inline support {

/// From now on SIGINT, SIGTERM and SIGHUP, unless ignored, undo what is registered below, clear the terminal's line,
/// and end the process by that signal. The same signal again ends it at once. Programs that we run inherit nothing.
void handle_interrupts();

/// Calls `make`, and registers `undo` under the unique `name` unless it throws. No interrupt comes between the two.
void undo_on_interrupt(const std::string& name, const std::function<void()>& make, std::function<void()> undo);

/// Never returns once an interrupt has come, so that the caller cannot outrun it.
void keep_on_interrupt(const std::string& name);

}  // namespace cswbuild::inline support
