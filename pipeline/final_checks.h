#pragma once

#include "pipeline/review.h"

namespace cswbuild::pipeline {

/// All that the user is to be told about the final draft. If there is a rehearsal, this runs it in the image.
Findings check_final_draft(const Drafted& drafted, const Review& review, const BuildRequest& request, Session& session);

}  // namespace cswbuild::pipeline
