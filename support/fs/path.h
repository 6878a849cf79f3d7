#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cswbuild::inline support {

// Paths as plain text, for the loops that see every file, where `fs::path` is too slow. Nothing here asks the disk.

/// "a/b" of "a/b/c"; "" of "c" and of "/c".
std::string_view parent_of(std::string_view path);

/// "c" of "a/b/c".
std::string_view name_of(std::string_view path);

/// `path` as seen from `folder`, without `.` and with `..` only in front: ("a/b", "../c") gives "a/c".
/// An absolute `path` ignores `folder`.
std::string join_path(std::string_view folder, std::string_view path);

/// "b/c" of ("a/b/c", "a"); "" of ("a", "a"); nothing of ("ab", "a").
std::optional<std::string_view> relative_to(std::string_view path, std::string_view folder);

/// `path` as a link in `folder` spells it: ("lib/a", "bin/x") gives "../../bin/x".
std::string path_from(std::string_view folder, std::string_view path);

/// `$HOME`, else what the user database says.
std::optional<fs::path> home_directory();

/// With the home folder in the place of a leading `~/`.
std::string expand_home(std::string_view path);

/// What the user database calls this user, else `$USER` or `$LOGNAME`.
std::optional<std::string> login_name();

/// The folder in an XDG variable such as `XDG_CACHE_HOME`, else `fallback` under the home folder.
std::optional<fs::path> xdg_directory(const std::string& variable, std::string_view fallback);

}  // namespace cswbuild::inline support
