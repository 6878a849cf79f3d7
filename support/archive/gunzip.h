#pragma once

#include "support/stream.h"

namespace cswbuild::inline support {

/// The bytes of a gzip stream, of one member or several; any other stream as it is. `source` must outlive the result.
/// It is read to its end even where it is damaged, so its own checks come before the `bad-archive` error.
std::unique_ptr<Reader> gunzipped(Reader& source);

}  // namespace cswbuild::inline support
