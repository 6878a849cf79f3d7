#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cswbuild::inline support {

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

std::string to_base64(std::string_view bytes);

/// The URL-safe alphabet, without padding.
std::string to_base64url(std::string_view bytes);

/// Takes either alphabet, with or without padding.
std::optional<std::string> from_base64(std::string_view text);

/// The size of the UTF-8 character that starts `text`, which is not empty; 0 where it starts with none.
std::size_t utf8_character_size(std::string_view text);

bool is_utf8(std::string_view text);

}  // namespace cswbuild::inline support
