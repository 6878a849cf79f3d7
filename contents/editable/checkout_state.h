#pragma once

#include <optional>
#include <string>

#include "support/entry.h"

namespace cswbuild::contents {

/// Where a project stands in git. Either part is empty where git could not say.
struct CheckoutState {
  std::string commit;
  std::optional<bool> has_changes;
};

/// The state of the project in `folder` at the time when its source was listed as `shipped`. It has changes if one of
/// its tracked files differs from the commit, or if a file ships that git neither tracks nor ignores.
///
/// Those of the entries that are kept in memory are compared there, so the disk is not asked about them again and a
/// later edit does not count. It never throws an `Error`.
CheckoutState read_checkout_state(const std::string& folder, const Entries& shipped);

}  // namespace cswbuild::contents
