#pragma once

#include "contents/contents.h"
#include "support/cache/memo.h"
#include "support/entry.h"
#include "support/finding.h"

namespace cswbuild::exports {

/// The folder of those links.
constexpr std::string_view editable_links_folder = "cswbuild-editables";

/// What stands in for `.pth` files where Python is given only folders.
struct PythonPath {
  std::vector<std::string> folders;  ///< In order, as entries spell them.
  Entries entries;                   ///< Links for what editable finders map.
  Findings findings;                 ///< What folders alone cannot do.
};

/// `entries` are sorted, and `site_folders` are relative to the prefix.
PythonPath plan_python_path(const Entries& entries, const std::vector<std::string>& site_folders,
                            const std::vector<contents::Addition>& additions, Memo& memo);

}  // namespace cswbuild::exports
