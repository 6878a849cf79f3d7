#pragma once

#include <string>
#include <vector>

#include "cli/settings/settings.h"

namespace cswbuild::cli {

/// One line of `config --check`.
struct Trial {
  enum class Result { ok, failed, skipped };

  std::string name;
  Result result = Result::ok;
  std::string message;
  std::string hint;
};

/// Tries what the settings name, and goes on after a failure. It publishes nothing, and trusts no cache.
std::vector<Trial> try_site(const Settings& settings);

}  // namespace cswbuild::cli
