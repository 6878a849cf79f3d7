#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string_view>

namespace cswbuild::inline support {

/// TOML 1.1, with LF line ends, as far as other tools' settings need it: a date, or a number that is more than decimal
/// digits, comes as 0, and a table may be opened twice. No error quotes the text, which may hold a password.
nlohmann::json parse_toml(std::string_view text);

}  // namespace cswbuild::inline support
