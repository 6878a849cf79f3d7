#pragma once

#include "imagebuild/publish.h"
#include "pipeline/session.h"

namespace cswbuild::pipeline {

/// All that is known before anything is packed. It refers to the session's venv.
struct DraftedVenv {
  const Selection& venv;
  scanner::Interpreter interpreter;
  std::vector<imagebuild::Destination> destinations;  ///< One for each of the request's targets, connected.
  imagebuild::Draft draft;
};

}  // namespace cswbuild::pipeline
