#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.h"

namespace cswbuild::worker {

/// The hint for a loader that cannot be found.
inline constexpr std::string_view name_the_loader = "name it with `--loader MODULE:FUNCTION`";

/// What to measure.
struct LoaderPlan {
  std::string loader;  ///< "module:function". If empty, `command` must be a Model Zoo run.
  std::optional<fs::path> params;
  Command command;                   ///< Runs first, unless it is empty.
  double duration = 0;               ///< Of one measurement, in seconds.
  std::uint64_t timeout = 0;         ///< The longest wait for a batch, in seconds.
  bool are_params_optional = false;  ///< Whether they are passed only to a function that cannot do without.
  std::string job_file;              ///< If set, it holds a job's pickled loader, which takes the place of `loader`.
  std::vector<std::string> python_paths;  ///< That job's.
};

/// The plan as the measuring program reads it, with the params in it. One that names no loader is a usage error.
std::string encode_plan(const LoaderPlan& plan);

}  // namespace cswbuild::worker
