#pragma once

#include <cstdint>

#include "base/base.h"
#include "support/cache/memo.h"

namespace cswbuild::imagebuild {

/// Writes sorted entries, and the folders above them, as a tar that depends on nothing else: owner 0:0 and one date.
/// Folders that the base has keep its attributes, and the prefix goes where the base's links lead.
/// `memo` learns the hash of each file in passing. `bytecode` is sorted too, and goes among the entries.
void write_tar(const Entries& entries, const base::BaseFacts& base, std::int64_t epoch, Memo& memo, const Sink& output,
               const Entries& bytecode = {});

/// Stands for all of `base` that `write_tar` looks at for these entries.
Fingerprint placement_fingerprint(const Entries& entries, const base::BaseFacts& base);

}  // namespace cswbuild::imagebuild
