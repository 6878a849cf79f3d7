#pragma once

#include <string_view>

namespace cswbuild::contents {

/// Whether a variable is plainly a setting: a switch, a number, a path, an address, or ordinary words, under a name
/// that suggests no credential. A token of an unknown kind fails, as does anything else that looks random.
bool is_plainly_harmless(std::string_view name, std::string_view value);

}  // namespace cswbuild::contents
