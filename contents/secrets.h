#pragma once

#include "support/cache/memo.h"
#include "support/finding.h"

namespace cswbuild::contents {

/// Whether a file, or a folder on its path, has a name under which credentials are kept.
bool has_secret_name(std::string_view path);

/// By its name, unless it is a switch or names a file; or by a login or a key in its value.
bool is_secret_variable(std::string_view name, std::string_view value);

/// Whether text holds a private key in PEM form, be it inside a JSON string. Certificates do not count.
bool holds_private_key(std::string_view text);

/// By its name in the image, or by content. Only the verdict reaches the memo.
bool is_secret(const Entry& entry, Memo& memo);

/// The warning for one that is left out.
Finding secret_left_out(std::string_view host_path, std::string package = {});

}  // namespace cswbuild::contents
