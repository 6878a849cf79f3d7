#pragma once

#include <string>
#include <string_view>

#include "support/fs/file.h"

namespace cswbuild::exports {

// A library is read page by page as its code runs, and each page is a wait for the file server. So an output has a list
// of the pages that rehearsals have touched, which a worker asks for all at once. The list is only advice. It is
// outside the snapshots, so that it has no part in their names. FORMATS.md describes it.

constexpr std::string_view read_ahead_name = "read-ahead";

/// The list, with the rows of `touched` in the place of those that `list` has for the same libraries. The rows of other
/// venvs and loaders stay, as far as there is room. `list` may be any text.
std::string merge_read_ahead(std::string_view list, std::string_view touched);

/// Adds the rows to the list of the output `folder`. It does nothing if that is no output yet, or cannot be written.
void note_read_ahead(const fs::path& folder, std::string_view touched);

}  // namespace cswbuild::exports
