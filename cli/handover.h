#pragma once

#include "cluster/job/adapter.h"

namespace cswbuild::cli {

/// Fails as `hand_over` would if there is no such program, so that no build is spent on it.
void require_program(const std::string& program);

/// Replaces this process with the command, which thereby has its streams and its signals, and gives the exit status.
[[noreturn]] void hand_over(cluster::JobStart start);

/// That of the error's class, or a shell's 127 and 126 for a command that cannot be started.
int exit_status_of(const Error& error);

}  // namespace cswbuild::cli
