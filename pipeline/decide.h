#pragma once

#include "pipeline/draft.h"

namespace cswbuild::pipeline {

/// A draft that is final, and the outputs that it is for.
struct Decision {
  Drafted drafted;
  std::vector<imagebuild::Destination> destinations;
  Mend mend;
};

/// Decides what ships, and checks it. The findings go to the session, also if this fails on the way.
Decision decide(Inputs inputs, const BuildRequest& request, Session& session);

/// Fails with `Failure::checks` if a finding so far is an error that is not allowed.
void require_no_errors(const BuildRequest& request, Findings& findings);

}  // namespace cswbuild::pipeline
