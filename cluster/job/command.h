#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "support/process.h"

namespace cswbuild::cluster {

/// Which word of a command names Python, or else the script that is run directly. Wrappers such as `srun` and `env` are
/// passed over. The first, if none does.
std::size_t find_job_program(const Command& command);

/// The venv that holds the job's program, which is looked for on `PATH` if it has no slash.
std::optional<fs::path> venv_of_job(const Command& command);

/// The job's Python script, if it names one.
std::optional<fs::path> script_of_job(const Command& command);

/// Which of `-I`, `-E` and `-S` the job's Python is given, as letters.
std::string isolating_options(const Command& command);

/// The command with `value` wherever the job has the long option `option`.
Command with_option_value(Command command, std::string_view option, const std::string& value);

}  // namespace cswbuild::cluster
