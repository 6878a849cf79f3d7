#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "contents/activation/steps.h"

namespace cswbuild::contents {

using Variables = std::map<std::string, std::string>;

/// The variables to which scripts add folders. Each starts with `inherited_folders` in it, which stands for the base's.
constexpr std::array<std::string_view, 3> search_path_names{"PATH", "LD_LIBRARY_PATH", "PYTHONPATH"};
constexpr std::string_view inherited_folders = "/.folders-of-the-base";

/// Activation runs once as each. A value that differs between the two depends on the user, the time or the machine.
enum class Persona : std::uint8_t { user, stranger };

/// What one step has done.
struct StepOutcome {
  Variables changed;
  std::set<std::string> scripts;  ///< All that it ran, by absolute paths.
  bool is_whole = true;           ///< False if a command failed, or was passed over.
};

struct ShellOutcome {
  std::vector<StepOutcome> steps;  ///< Fewer than were given, if one of them ended the shell.
  Variables variables;             ///< What the steps leave set.
};

/// Runs the steps in a bash that has none of this process's variables, for the environment at `prefix`.
ShellOutcome run_in_shell(const std::vector<ActivationStep>& steps, const std::string& prefix, Persona persona);

}  // namespace cswbuild::contents
