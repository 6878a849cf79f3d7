#pragma once

#include "imagebuild/contents.h"

namespace cswbuild::exports {

// Entries keep the paths that they have in an image. A snapshot's root stands for the prefix.

/// Sorted by path.
Entries entries_in_prefix(const std::vector<imagebuild::Bundle>& bundles);

/// "lib/a" of "opt/cswbuild/lib/a".
std::string_view below_prefix(std::string_view path);

/// Whether an entry lies directly in one of the site folders, which are relative to the prefix.
bool is_in_site_folder(const Entry& entry, const std::vector<std::string>& site_folders);

/// Makes the scripts, `.pth` files, editable installs and links that name the prefix name `root` instead.
void relocate(Entries& entries, const std::vector<std::string>& site_folders, const std::string& root, Memo& memo);

}  // namespace cswbuild::exports
