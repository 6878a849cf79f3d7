#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/cache/memo.h"
#include "support/credentials/credentials.h"

namespace cswbuild::contents {

/// Masks each credential in a line of text.
using support::without_credentials;

/// `path` up to the file or folder that has a name under which logins are kept: "a/.ssh" of "a/.ssh/config".
std::optional<std::string_view> login_store_in(std::string_view path);

inline bool has_secret_name(std::string_view path) { return login_store_in(path).has_value(); }

/// By its name, unless it is a switch or names a file; or by a credential in its value.
bool is_secret_variable(std::string_view name, std::string_view value);

/// What `describe_credential_in` says of a link to a store of logins.
constexpr std::string_view linked_logins = "the logins of the file that it leads to";

/// What to make of an ELF file.
enum class CompiledCode : std::uint8_t { searched, trusted };

/// Says what a regular file holds and where, as in "a GitHub token in line 3", or else nothing. A file of any size is
/// read piece by piece, and only this answer reaches the memo.
std::string describe_credential_in(const Entry& file, Memo& memo, CompiledCode compiled = CompiledCode::searched);

}  // namespace cswbuild::contents
