#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::contents {

/// A variable that activation sets, and that does not ship.
struct WithheldVariable {
  enum class Reason : std::uint8_t {
    secret,
    doubtful,  ///< It is the user's own, and not plainly harmless.
    personal,  ///< Its value depends on the user, their shell, the time or the machine.
    not_utf8,
  };

  std::string file;  ///< The one that sets it, on this machine.
  Reason reason = Reason::secret;
};

/// The variables that a conda environment sets as it is activated. It holds no value that does not ship.
struct Activation {
  std::map<std::string, std::string> variables;  ///< With their values in the image.
  std::map<std::string, WithheldVariable> withheld;
  Findings findings;  ///< About the files that could not be followed to their end.
};

/// Runs the environment's activation in bash, unless `memo` has the result. Of a venv, it has only what its inherited
/// packages set. Where a script adds to a search path, the rest is that of `base_variables`, each a "NAME=VALUE".
Activation read_activation(const scanner::Environment& environment, Memo& memo,
                           const std::vector<std::string>& base_variables = {});

}  // namespace cswbuild::contents
