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

/// UTF-16 or UTF-32, under one of iconv's names for them, as UTF-8. What is invalid or cut short becomes U+FFFD.
std::string to_utf8(std::string bytes, const char* encoding);

/// A file's bytes as text, without a byte order mark, and with LF for CRLF and CR. Only a mark makes them UTF-16 or
/// UTF-32; other bytes pass as they are. Not for what ships or is hashed.
std::string decode_text(std::string_view bytes);

}  // namespace cswbuild::inline support
