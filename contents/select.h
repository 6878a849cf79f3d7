#pragma once

#include "contents/contents.h"
#include "contents/editable/source_walk.h"
#include "contents/screening.h"
#include "contents/wheels/install.h"

namespace cswbuild::contents {

/// The bytes depend on neither the venv's path nor its installer. The entries refer to `environment`, which must
/// stay as and where it is while they live. The findings are those beyond the environment's own. `wheels` take their
/// distributions' place. What holds a credential is left out, unless it is `allowed`.
Contents select_contents(const scanner::Environment& environment, const BasePython& base, Memo& memo, unsigned jobs,
                         const WheelInstalls& wheels = {}, const AllowedSecrets& allowed = {},
                         const SourceLister& list = list_source);

}  // namespace cswbuild::contents
