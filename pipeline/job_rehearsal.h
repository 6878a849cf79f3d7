#pragma once

#include "pipeline/decide.h"
#include "pipeline/prestep_request.h"

namespace cswbuild::pipeline {

/// Whether the job has shown its loader, and that can be rehearsed in what the request builds.
bool can_rehearse(const cluster::JobRequest& job, const PrestepRequest& request);

/// A note for a running job whose loader cannot be rehearsed, although nobody has turned that off.
Findings explain_no_rehearsal(const cluster::JobRequest& job, const PrestepRequest& request);

/// Gives a rehearsal that the settings ask for the job's paths.
void adapt_named_rehearsal(const cluster::JobRequest& job, const PrestepRequest& request, BuildRequest& build);

/// Gives `build` the rehearsal of the job's own loader, if that can be made.
void add_own_rehearsal(const cluster::JobRequest& job, const PrestepRequest& request, BuildRequest& build);

/// Empty for a mend that adds nothing.
std::string name_of_mend(const Mend& mend);

/// For `JobContext::last_mend`.
std::string name_of_last_mend(const cluster::JobRequest& job, const VenvRequest& venv);

/// Before its loader is rehearsed, a job gets what the last one needed, which spares it a second build.
Decision decide_with_last_mend(BuildRequest build, Session& session);

/// Rehearses the job's own loader. If that cannot be done, it costs only a warning, and the result is nothing.
std::optional<Decision> decide_with_loader(const BuildRequest& build, Session& session);

}  // namespace cswbuild::pipeline
