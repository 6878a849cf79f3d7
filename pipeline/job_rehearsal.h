#pragma once

#include "pipeline/decide.h"
#include "pipeline/prestep_request.h"

namespace cswbuild::pipeline {

/// Whether the job has shown its loader, and that can be rehearsed in what the request builds.
bool can_rehearse(const cluster::JobRequest& job, const PrestepRequest& request);

/// A note for a running job whose loader cannot be rehearsed, although nobody has turned that off.
Findings explain_no_rehearsal(const cluster::JobRequest& job, const PrestepRequest& request);

/// Gives `build` the rehearsal of the job's own loader, and gives one that the settings ask for the job's paths.
void add_rehearsals(const cluster::JobRequest& job, const PrestepRequest& request, BuildRequest& build);

/// Empty for a mend that adds nothing.
std::string name_of_mend(const Mend& mend);

/// Before its loader is known, a job gets what the last one with its venv and params needed, which spares it a second
/// build. If the job's own loader cannot be rehearsed, that costs only a warning. The result is then nothing for a job
/// that has its packages already, and `build` loses that rehearsal.
std::optional<Decision> decide_for_job(const cluster::JobRequest& job, BuildRequest& build, Session& session);

}  // namespace cswbuild::pipeline
