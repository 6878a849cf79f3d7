#pragma once

#include <string_view>

namespace cswbuild::explain {

/// Whether the text has the grammar of an SPDX licence expression, as "(MIT OR 0BSD) AND GPL-2.0+ WITH X" has.
/// The identifiers are not looked up.
bool is_spdx_expression(std::string_view text);

}  // namespace cswbuild::explain
