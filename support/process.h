#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// A program and its arguments. No shell ever sees them.
using Command = std::vector<std::string>;

/// The words as `execv` takes them. They point into `command`.
std::vector<char*> words_for_exec(Command& command);

/// A running program whose three standard streams lead to us. It is killed if dropped before `finish`.
class Process {
 public:
  struct Result {
    int status = 0;  ///< As a shell gives it: 128 plus the signal for one that was killed.
    std::string output;
    std::string errors;
  };

  /// Any call that waits longer than `timeout` is an error.
  Process(const Command& command, std::chrono::seconds timeout);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Gives the program input. What it no longer takes is dropped.
  void send(std::string_view input);

  /// The next `count` bytes of its output. It is an error if the program ends first.
  std::string receive(std::size_t count);

  /// Closes its input and waits for it to end.
  Result finish();

 private:
  template <class Done>
  void exchange(std::string_view input, Done done);

  std::string program_;
  std::chrono::seconds timeout_;
  pid_t id_ = -1;
  std::optional<File> input_;
  std::optional<File> output_;
  std::optional<File> errors_;
  Result result_;
};

Process::Result run(const Command& command, std::string_view input = {},
                    std::chrono::seconds timeout = std::chrono::seconds(60));

/// The first executable of this name on `PATH`.
std::optional<fs::path> find_program(std::string_view name);

}  // namespace cswbuild::inline support
