#pragma once

#include <functional>
#include <set>

#include "worker/rehearsal/steps.h"

namespace cswbuild::worker {

/// Something that a step uses on this machine, and that a worker would lack.
struct Need {
  enum class Weight {
    optional,  ///< The step passes without it.
    unknown,   ///< It cannot be taken away here.
    required,
  };

  Use use;
  std::string step;
  Weight weight = Weight::unknown;
};

/// What a rehearsal on this machine showed.
struct Observation {
  std::vector<Outcome> outcomes;  ///< Without their uses.
  std::vector<Need> needs;
  std::vector<std::string> binaries;  ///< All that it loaded, by real paths.
  std::vector<std::string> read;      ///< All that it used, by the paths that it gave too.
};

struct Stage {
  std::string venv;
  std::map<std::string, std::string> variables;
  std::string home;                    ///< The user's.
  std::vector<std::string> from_home;  ///< The paths in it that a worker's home has too.
  std::function<bool(const Use&)> is_lacking;
};

/// Performs the steps with an empty home, and then again without what is lacking, to learn which of that they need.
Observation observe(const Script& script, const Stage& stage);

}  // namespace cswbuild::worker
