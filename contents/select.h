#pragma once

#include "contents/contents.h"
#include "contents/wheels/install.h"

namespace cswbuild::contents {

/// The bytes depend on neither the venv's path nor its installer. The entries refer to `environment`, which must
/// stay as and where it is while they live. The findings are those beyond the environment's own. `wheels` take their
/// distributions' place.
Contents select_contents(const scanner::Environment& environment, const BasePython& base, Memo& memo, unsigned jobs,
                         const WheelInstalls& wheels = {});

}  // namespace cswbuild::contents
