#pragma once

#include <string_view>

#include "cluster/client/debug_args.h"

namespace cswbuild::cluster {

/// The text as a client's strict parser takes it: no byte order mark, no field that the schema lacks, the copies of a
/// message merged, and the last of a value that is given twice. A value of the wrong type is an error with its line.
DerivedArgs fit_to_schema(std::string_view text, const Schema& schema);

}  // namespace cswbuild::cluster
