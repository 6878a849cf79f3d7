#include "support/text/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>

namespace cswbuild::inline support {
namespace {

/// Where each item ends, of the `quoted_list` that begins at `start`. Anything else counts as one item.
std::vector<std::size_t> ends_of_list_items(std::string_view text, std::size_t start) {
  const auto end_of_item = [&](std::size_t opening) {
    return std::min(text.find('`', opening + 1), text.size() - 1) + 1;
  };
  std::vector<std::size_t> ends{end_of_item(start)};
  while (text.substr(ends.back()).starts_with(", `")) {
    ends.push_back(end_of_item(ends.back() + 2));
  }
  if (!text.substr(ends.back()).starts_with(" and `")) {
    return {ends.back()};
  }
  ends.push_back(end_of_item(ends.back() + 5));
  return ends;
}

}  // namespace

std::string_view trim(std::string_view text, std::string_view characters) {
  const std::size_t first = text.find_first_not_of(characters);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(characters) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return lower;
}

std::string to_upper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) {
    c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  }
  return upper;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  while (const auto parts = from.empty() ? std::nullopt : split_once(text, from)) {
    result.append(parts->first).append(to);
    text = parts->second;
  }
  return result.append(text);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) {
      parts.push_back(text.substr(start, end - start));
    }
    start = end + 1;
  }
  return parts;
}

std::optional<std::pair<std::string_view, std::string_view>> split_once(std::string_view text,
                                                                        std::string_view separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) {
    return std::nullopt;
  }
  return std::pair{text.substr(0, at), text.substr(at + separator.size())};
}

std::vector<std::string_view> lines(std::string_view text) {
  text = without_mark(text);
  std::vector<std::string_view> all;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    all.push_back(line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
    start = end + 1;
  }
  return all;
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<bool> parse_boolean(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> opposites{
      {{"1", "0"}, {"true", "false"}, {"t", "f"}, {"yes", "no"}, {"y", "n"}, {"on", "off"}}};
  const std::string word = to_lower(text);
  for (const auto& [yes, no] : opposites) {
    if (word == yes || word == no) {
      return word == yes;
    }
  }
  return std::nullopt;
}

std::string human_size(std::uint64_t bytes) {
  if (bytes < 1000) {
    return fmt::format("{} B", bytes);
  }
  constexpr std::array units{"kB", "MB", "GB", "TB"};
  double value = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; value >= 999.95 && unit + 1 < units.size(); ++unit) {
    value /= 1000;
  }
  return fmt::format("{:.1f} {}", value, units.at(unit));
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string unit = to_lower(trim(text.substr(digits)));
  std::optional<std::uint64_t> size = parse_unsigned(text.substr(0, digits));
  if (!size || unit.empty() || unit == "b") {
    return size;
  }
  const std::size_t power = std::string_view("kmgt").find(unit.front()) + 1;
  const std::string_view rest = std::string_view(unit).substr(1);
  bool valid = power > 0 && (rest.empty() || rest == "b" || rest == "ib");
  for (std::size_t i = 0; valid && i < power; ++i) {
    valid = !__builtin_mul_overflow(*size, rest == "ib" ? 1024 : 1000, &*size);
  }
  return valid ? size : std::nullopt;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string quoted_list(const std::vector<std::string>& items) {
  std::string list;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::string_view separator = i + 1 == items.size() ? " and " : ", ";
    list += fmt::format("{}`{}`", i == 0 ? "" : separator, items[i]);
  }
  return list;
}

std::string with_short_lists(std::string_view text, std::size_t most) {
  std::string shortened;
  for (std::size_t start = text.find('`'); start != std::string_view::npos; start = text.find('`')) {
    const std::vector<std::size_t> ends = ends_of_list_items(text, start);
    const bool is_long = ends.size() > most;
    shortened += text.substr(0, is_long ? ends[most - 1] : ends.back());
    shortened += is_long ? fmt::format(" and {} more", ends.size() - most) : "";
    text.remove_prefix(ends.back());
  }
  return shortened.append(text);
}

std::optional<std::string> environment_variable(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): variables are set only just before `exec`.
  const char* value = std::getenv(name.c_str());
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace cswbuild::inline support
