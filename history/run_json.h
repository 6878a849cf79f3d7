#pragma once

#include "history/run.h"
#include "support/text/json.h"

namespace cswbuild::history {

/// The fields `command`, `directory`, `params` and `editables`. What is not known is null.
Json run_fields(const std::optional<Run>& run);

/// The reverse, from an object that may have other fields too. Nothing if an earlier release wrote it.
std::optional<Run> run_in(const Json& fields);

}  // namespace cswbuild::history
