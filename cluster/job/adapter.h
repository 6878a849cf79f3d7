#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/job/request.h"

namespace cswbuild::cluster {

// cswbuild's side of its protocol with the adapter, which runs in the job's process. The adapter's side is
// `python/delivery.py`, and FORMATS.md describes the messages.

/// Set for a job, so that the hook does not start it again.
inline constexpr const char* launched_variable = "CSWBUILD_LAUNCHED";
/// What `launch` tells the adapter.
inline constexpr const char* job_variable = "CSWBUILD_JOB";
/// Where the hook of release 0.2 puts its request. Later adapters pass it as an operand of `pre-step`.
inline constexpr const char* request_variable = "CSWBUILD_REQUEST";

/// A command, and the variables to set for it.
struct JobStart {
  Command command;
  std::map<std::string, std::string> variables;
};

/// What `launch` has found out for the adapter.
struct Briefing {
  std::optional<Delivery> delivery;
  bool is_unflagged = false;       ///< Whether the job gets that delivery only through `--always`.
  bool always = false;             ///< Whether a job counts as flagged unless it turns the flag off.
  bool waits_for_volumes = false;  ///< Whether the pre-step is left to the adapter, which can ask the cluster.
  std::string capture;  ///< If set, the job leaves its request and its loader in this folder, and ends there.
};

/// A `PYTHONPATH` as it was before `with_adapter`.
std::string without_adapter(std::string_view python_path);

/// Makes the job load the adapter, through a `sitecustomize.py` that is kept in the user's data folder. `options` are
/// those of this `launch`: the adapter repeats them to `pre-step` if it finds a flag that `launch` could not see.
JobStart with_adapter(Command job, const std::vector<std::string>& options, const Briefing& briefing);

/// Reads the JSON that the adapter passes to `pre-step`.
JobRequest parse_adapter_request(std::string_view text);

/// The JSON that `pre-step` gives back.
std::string answer_to_adapter(const Delivery& delivery);

}  // namespace cswbuild::cluster
