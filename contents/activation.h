#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::contents {

/// The variables that a conda environment sets as it is activated.
struct Activation {
  std::map<std::string, std::string> variables;  ///< With their values in the image.
  std::map<std::string, std::string> unknown;    ///< The file that sets each, where only a shell could tell the value.
  std::set<std::string> sourcing_scripts;        ///< The files that run another script, which may set anything.
};

/// What one of its files does.
struct ActivationStep {
  std::map<std::string, std::string> variables;
  std::set<std::string> unknown;
  bool sources_a_script = false;
};

/// Runs nothing. Of a venv, it has only what its inherited packages set.
Activation read_activation(const scanner::Environment& environment, Memo& memo);

/// The variables that one line of a shell script exports.
std::vector<std::string> exported_in_line(std::string_view line);

/// What a script's `export` lines set, where `$CONDA_PREFIX` is `prefix`.
ActivationStep parse_activation_script(std::string_view script, std::string_view prefix);

}  // namespace cswbuild::contents
