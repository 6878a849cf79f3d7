#pragma once

#include "cli/commands/commands.h"
#include "pipeline/prestep.h"

namespace cswbuild::cli {

/// The job's own interpreter knows its venv better than `$VIRTUAL_ENV` does.
Text venv_of_job(const Settings& settings, const Command& job);

/// The settings, with a job's own defaults.
pipeline::PrestepRequest prestep_request(const Call& call, const Command& command);

}  // namespace cswbuild::cli
