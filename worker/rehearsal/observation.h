#pragma once

#include <functional>

#include "worker/rehearsal/stage.h"

namespace cswbuild::worker {

/// Something that a step uses on this machine, and that a worker would lack.
struct Need {
  enum class Weight {
    optional,     ///< The step passes without it.
    influential,  ///< It passes without it, but its batch then has other values.
    unknown,      ///< It cannot be taken away here.
    required,
  };

  Use use;
  std::string step;
  Weight weight = Weight::unknown;
  std::string symptom;  ///< How the step fails without it, where its name alone would not tell.
};

/// How the values of a loader's batch on a worker compare with those on the user node.
enum class Values {
  unknown,  ///< As for a loader that gives others each time.
  same,
  different,
};

/// What a rehearsal on this machine showed.
struct Observation {
  std::vector<Outcome> outcomes;  ///< Without their uses.
  std::vector<Need> needs;
  std::vector<std::string> binaries;   ///< All that it loaded, by real paths.
  std::vector<std::string> read;       ///< All that it used, by the paths that it gave too.
  std::vector<std::string> sought;     ///< The other paths that it looked at.
  std::vector<std::string> variables;  ///< The names that it asked for in vain.
  Batch reference;                     ///< The loader's batch on the user node.
  Values values = Values::unknown;
};

using IsLacking = std::function<bool(const Use&)>;

/// Performs the steps under a worker's conditions, and then again with more or with less, to learn what they need.
/// `jobs_batch` is what the loader has given in its job, if that is known.
Observation observe(const Script& script, const Setting& setting, const Batch& jobs_batch, const IsLacking& is_lacking);

/// The folder of one model or data set in a Hugging Face cache, if `path` is in one.
std::optional<std::string> hub_folder_of(std::string_view path);

}  // namespace cswbuild::worker
