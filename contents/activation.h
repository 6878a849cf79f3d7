#pragma once

#include <map>
#include <string>

#include "scanner/environment.h"

namespace cswbuild::contents {

/// The variables that a conda environment sets as it is activated.
struct Activation {
  std::map<std::string, std::string> variables;  ///< With their values in the image.
  std::map<std::string, std::string> unknown;    ///< The file that sets each, where only a shell could tell the value.
};

/// Runs nothing. Empty for a venv.
Activation read_activation(const scanner::Environment& environment, Memo& memo);

/// What a script's `export` lines set.
Activation parse_activation_script(std::string_view script);

}  // namespace cswbuild::contents
