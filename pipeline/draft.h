#pragma once

#include "pipeline/drafted_venv.h"

namespace cswbuild::pipeline {

/// The stages from the scan to the checks, whose findings join the session's. `verb` tells the user what they are for.
DraftedVenv draft_venv(std::string_view verb, const BuildRequest& request, Session& session);

/// Fails with `Failure::checks` if a finding so far is an error that is not allowed.
void require_no_errors(const BuildRequest& request, Findings& findings);

/// Nothing for `host` and for a SIF.
std::optional<registry::Image> open_base(const BuildRequest& request);

base::Base inspect_base(const std::optional<fs::path>& sif, std::optional<registry::Image> image,
                        const scanner::Interpreter& interpreter, Workspace& workspace);

}  // namespace cswbuild::pipeline
