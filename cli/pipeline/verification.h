#pragma once

#include "cli/pipeline/pipeline.h"

namespace cswbuild::cli {

/// The stage behind `--verify`. It reports the edits that the installed RECORDs hide.
void verify_venv(const BuildRequest& request, const scanner::Environment& environment,
                 const scanner::Interpreter& interpreter, const resolver::Resolution& resolution, Pipeline& pipeline);

/// Adds the package's own among `edits` to those that it is known to have.
void add_edits(const scanner::Edits& edits, ReportedPackage& package);

}  // namespace cswbuild::cli
