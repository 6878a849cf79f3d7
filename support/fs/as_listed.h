#pragma once

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// Whether a file is still as it was listed. A new ctime alone does not count, since a new hard link gives one.
inline bool is_as_listed(FileStat now, const FileStat& listed) {
  now.ctime_ns = listed.ctime_ns;
  return now == listed;
}

}  // namespace cswbuild::inline support
