#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/job/request.h"

namespace cswbuild::cluster {

// cswbuild's side of its talk with the adapter, which runs in the job's process. FORMATS.md has the format.

/// Set for a job, so that the hook does not start it again.
inline constexpr const char* launched_variable = "CSWBUILD_LAUNCHED";
/// What `launch` tells the adapter.
inline constexpr const char* job_variable = "CSWBUILD_JOB";
/// What the adapter asks of `launch`.
inline constexpr const char* request_variable = "CSWBUILD_REQUEST";

/// A command, and the variables to set for it.
struct JobStart {
  Command command;
  std::map<std::string, std::string> variables;
};

/// Makes the job load the adapter, through a `sitecustomize.py` that is kept in the user's data folder. `options` are
/// the words of this call of `cswbuild`, less the job: the adapter repeats them if it finds a flag that was missed.
JobStart with_adapter(Command job, const std::vector<std::string>& options, const std::optional<Delivery>& delivery);

/// The request of the adapter that started this process, if one did.
std::optional<JobRequest> request_of_adapter();

/// As JSON.
std::string answer_to_adapter(const Delivery& delivery);

}  // namespace cswbuild::cluster
