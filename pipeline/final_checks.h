#pragma once

#include "pipeline/review.h"

namespace cswbuild::pipeline {

/// Checks the final draft, and returns those findings with the ones of the draft and its review. If there is a
/// rehearsal, this runs it in the image.
Findings check_final_draft(const Drafted& drafted, const Review& review, const BuildRequest& request, Session& session);

}  // namespace cswbuild::pipeline
