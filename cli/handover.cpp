#include "cli/handover.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

Error cannot_start(const std::string& program, int error_number) {
  if (error_number == ENOENT || error_number == ENOTDIR) {
    return {Failure::usage, fmt::format("cannot find the command `{}`", program),
            "check its spelling and `PATH`, or activate the venv", Code::command_not_found};
  }
  return {Failure::usage, fmt::format("cannot run `{}`: {}", program, std::generic_category().message(error_number)),
          "make it executable, or put its interpreter in front of it", Code::command_not_runnable};
}

}  // namespace

void require_program(const std::string& program) {
  if (contains(program, "/") && ::access(program.c_str(), X_OK) != 0) {
    throw cannot_start(program, errno);
  }
  if (!contains(program, "/") && !find_program(program)) {
    throw cannot_start(program, ENOENT);
  }
}

void hand_over(cluster::JobStart start) {
  Command& command = start.command;
  const std::vector<char*> words = words_for_exec(command);
  start.variables[cluster::launched_variable] = "1";
  for (const auto& [name, value] : start.variables) {
    ::setenv(name.c_str(), value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): the work is done.
  }
  ::execvp(words.front(), words.data());
  throw cannot_start(command.front(), errno);
}

int exit_status_of(const Error& error) {
  if (error.code() == Code::command_not_found) {
    return 127;
  }
  return error.code() == Code::command_not_runnable ? 126 : static_cast<int>(error.failure());
}

}  // namespace cswbuild::cli
