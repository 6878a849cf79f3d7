#pragma once

#include <functional>
#include <system_error>

#include "support/error.h"

namespace cswbuild::inline support {

/// Makes a folder with the permissions of its parent, whatever the umask, so that all who share the parent can use it.
void make_shared_folder(const fs::path& path);

/// Removes a file, or a folder with all that is in it, read-only folders too. A path that is gone is no failure.
std::error_code remove_tree(const fs::path& path);

/// Removes a folder that others may look for. It loses its name first, so that no part of it is ever taken for the
/// whole. `once_unnamed` is called at that moment.
std::error_code withdraw_tree(const fs::path& path, const std::function<void()>& once_unnamed = [] {});

/// Makes `link` lead to `target`, in one step if it led elsewhere.
void replace_symlink(const fs::path& link, const fs::path& target);

}  // namespace cswbuild::inline support
