#pragma once

#include <functional>

#include "worker/rehearsal/stage.h"

namespace cswbuild::worker {

/// A part of `all` that serves, and from which nothing can be left out. `all` must serve, and nothing must not. It
/// halves the candidates, so that one variable among a hundred takes about a dozen trials.
Uses least_that_serves(const Uses& all, const std::function<bool(const Uses&)>& serves);

}  // namespace cswbuild::worker
