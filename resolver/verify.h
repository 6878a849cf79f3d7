#pragma once

#include "resolver/download.h"
#include "resolver/resolution.h"
#include "scanner/edits.h"

namespace cswbuild::resolver {

struct Verification {
  /// The differences from the published wheels that `find_edits` cannot see, because the installed RECORD hides them.
  scanner::Edits hidden_edits;
  Findings findings;
};

/// Compares each distribution's files with the RECORD of the published wheel that it was installed from. That is read
/// by ranges, and kept in the cache under the wheel's hash. A wheel that cannot be read is a warning, never an error.
Verification verify(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                    const Resolution& resolution, Downloader& downloader, Cache& cache, Memo& memo, unsigned jobs);

}  // namespace cswbuild::resolver
