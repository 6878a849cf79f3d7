#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cswbuild::inline support {

// Nothing here depends on the locale. Views that are returned point into the argument.

std::string_view trim(std::string_view text, std::string_view characters = " \t\r\n");
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// The parts between any of the `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// What stands before and after the first `separator`.
std::optional<std::pair<std::string_view, std::string_view>> split_once(std::string_view text,
                                                                        std::string_view separator);

/// Without a leading UTF-8 byte order mark.
inline std::string_view without_mark(std::string_view text) { return text.substr(text.starts_with("\uFEFF") ? 3 : 0); }

/// Every line, the empty ones too, without its LF or CRLF and without the mark. That suits files which decide what
/// ships, and so are not decoded: in a `.gitignore`, a lone CR is part of a name.
std::vector<std::string_view> lines(std::string_view text);

/// Decimal digits and nothing else.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

/// "1", "true", "t", "yes", "y", "on" and their opposites, in any case.
std::optional<bool> parse_boolean(std::string_view text);

/// "12.3 MB", in powers of 1000.
std::string human_size(std::uint64_t bytes);

/// "500MB", "4 G", "2GiB" or a plain number of bytes.
std::optional<std::uint64_t> parse_size(std::string_view text);

/// "1 file", "2 files".
std::string count_of(std::size_t count, std::string_view noun);

/// "`a`, `b` and `c`". A message names all that it is about, and whoever prints it may shorten that.
std::string quoted_list(const std::vector<std::string>& items);

/// Cuts each `quoted_list` in a text to `most` items, which is at least one: "`a`, `b` and 4 more".
std::string with_short_lists(std::string_view text, std::size_t most);

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string> environment_variable(const std::string& name);

}  // namespace cswbuild::inline support
