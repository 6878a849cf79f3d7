#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.h"

namespace cswbuild::cluster {

/// The command line of a `run.py` or of `cszoo`, read as their argparse would read it.
/// Options are named in full and without hyphens: "model_dir".
class Job {
 public:
  /// Takes any command. Wrappers such as `srun` and `env`, and Python's own options, are passed over.
  explicit Job(Command command);

  [[nodiscard]] const Command& command() const { return command_; }

  /// The word that names Python, or else the script that is run directly.
  [[nodiscard]] const std::string& program() const { return command_[program_]; }

  /// Whether it names a target or params, as every command of the Model Zoo that runs a model does.
  [[nodiscard]] bool runs_model() const { return has("target_device") || has("params"); }

  /// Whether the command line alone shows that no worker will start.
  [[nodiscard]] bool starts_no_workers() const;

  [[nodiscard]] bool has(std::string_view option) const;

  /// Of an option that is repeated, the last one counts. The positional target is "target_device".
  [[nodiscard]] std::optional<std::string> value(std::string_view option) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view option) const;

  /// The `KEY=VALUE` words of every `--debug_args`.
  [[nodiscard]] std::vector<std::string> debug_settings() const;

  /// With `value` wherever the option stands, or else at the end.
  [[nodiscard]] Job with_value(std::string_view option, const std::string& value) const;

  /// With `more` after the values that a list option has.
  [[nodiscard]] Job with_more(std::string_view option, const std::vector<std::string>& more) const;

  /// Without the words of `--debug_args` that set one of `keys`.
  [[nodiscard]] Job without_debug_settings(const std::vector<std::string>& keys) const;

 private:
  /// A value is the end of a word: all of it, or what follows `--option=` or `-o`.
  struct Value {
    std::size_t word = 0;
    std::size_t offset = 0;
  };

  struct Use {
    std::string_view option;
    std::vector<Value> values;
  };

  std::size_t read_option(std::size_t word);
  void read_positional(std::size_t word);
  [[nodiscard]] std::string text_of(Value value) const { return command_[value.word].substr(value.offset); }
  [[nodiscard]] Job with_words_at_end(const std::vector<std::string>& words) const;

  Command command_;
  std::size_t program_ = 0;
  std::size_t end_ = 0;  ///< Of the options: at `--`, or after the last word.
  bool is_python_ = false;
  bool is_cszoo_ = false;
  std::string verb_;  ///< That of `cszoo`.
  std::vector<Use> uses_;
};

/// The venv that holds a program, which is looked for on `PATH` if it has no slash.
std::optional<fs::path> venv_of_program(const std::string& program);

}  // namespace cswbuild::cluster
