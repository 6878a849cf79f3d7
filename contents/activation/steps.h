#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::contents {

/// What one file does as the environment is activated.
struct ActivationStep {
  std::string file;              ///< On this machine.
  std::string command;           ///< For bash. It may hold a secret.
  bool is_users = true;          ///< False where a package's record vouches for the file.
  std::set<std::string> inputs;  ///< The variables that it may expect from the user's own shell.
};

/// The files that have a part in activating the environment or, with a `graft`, that folder of it. They are in the
/// order in which conda and pixi apply them. It opens none.
std::vector<const TreeFile*> activation_files(const scanner::Environment& environment, std::string_view graft);

/// The steps of those files. An error names a file that cannot be understood, and quotes none of it.
std::vector<ActivationStep> read_activation_steps(const scanner::Environment& environment,
                                                  const std::vector<const TreeFile*>& files, Memo& memo);

bool is_variable_name(std::string_view name);

/// The variables that shell text expands, as `$NAME` or `${NAME`, but for the shell's own.
std::set<std::string> variables_expanded_in(std::string_view text);

/// The step that runs a script of the user's.
ActivationStep users_script_step(const std::string& path);

}  // namespace cswbuild::contents
