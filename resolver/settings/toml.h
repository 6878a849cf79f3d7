#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string_view>

namespace cswbuild::resolver {

/// TOML 1.1, with LF line ends, as far as uv's settings need it: numbers and dates are passed over and come as 0, and
/// a table may be opened twice. No error quotes the text, which may hold a password.
nlohmann::json parse_toml(std::string_view text);

}  // namespace cswbuild::resolver
