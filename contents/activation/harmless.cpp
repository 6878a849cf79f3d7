#include "contents/activation/harmless.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "contents/prefix.h"
#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view setting_separators = " ,:;=/._-+";

bool hints_at_a_login(std::string_view text) {
  static constexpr auto endings = std::to_array<std::string_view>(
      {"auth", "authorization", "bearer",  "cookie",    "cred",       "credential", "credentials", "creds",
       "dsn",  "key",           "keys",    "pass",      "passphrase", "passwd",     "password",    "pwd",
       "salt", "secret",        "secrets", "signature", "token",      "webhook"});
  static constexpr auto whole = std::to_array<std::string_view>({"hook", "hooks", "login", "pat", "pin", "pw", "sig"});
  const std::string lower = to_lower(text);
  return std::ranges::any_of(split(lower, " ,:;=/._-+0123456789"), [](std::string_view word) {
    return std::ranges::count(whole, word) > 0 ||
           std::ranges::any_of(endings, [&](std::string_view ending) { return word.ends_with(ending); });
  });
}

enum class CharacterKind : std::uint8_t { lower, upper, digit, other };

CharacterKind kind_of_character(unsigned char c) {
  if (c >= '0' && c <= '9') {
    return CharacterKind::digit;
  }
  if (c >= 'A' && c <= 'Z') {
    return CharacterKind::upper;
  }
  return (c >= 'a' && c <= 'z') || c >= 0x80 ? CharacterKind::lower : CharacterKind::other;
}

/// "vision", "TkAgg", "29500", "mlx5" and "cu118" are. Random text is long, or keeps changing its kind of character.
bool is_ordinary_word(std::string_view word) {
  std::size_t changes = 0;
  std::size_t digits = 0;
  for (std::size_t i = 0; i < word.size(); ++i) {
    const CharacterKind kind = kind_of_character(word[i]);
    const CharacterKind before = i > 0 ? kind_of_character(word[i - 1]) : kind;
    if (kind == CharacterKind::other) {
      return false;
    }
    digits += kind == CharacterKind::digit ? 1 : 0;
    changes += kind != before && (before != CharacterKind::upper || kind != CharacterKind::lower) ? 1 : 0;
  }
  return changes <= 2 && word.size() <= (digits > 0 ? 11 : 15);
}

bool mixes_letters_and_digits(std::string_view word) {
  return word.find_first_of("0123456789") != std::string_view::npos &&
         word.find_first_not_of("0123456789") != std::string_view::npos;
}

/// A key may come in short groups, as in "4f2a-b81c-77d0".
bool is_ordinary_text(std::string_view text) {
  return std::ranges::all_of(split(text, " ,:;=/"), [](std::string_view phrase) {
    const auto words = split(phrase, setting_separators);
    return std::ranges::all_of(words, is_ordinary_word) && std::ranges::count_if(words, mixes_letters_and_digits) <= 2;
  });
}

bool is_known_path(std::string_view path) { return path.starts_with('/') && stat_path(path); }

}  // namespace

bool is_plainly_harmless(std::string_view name, std::string_view value) {
  const auto parts = split(value, ":");
  if (parse_boolean(value) || std::ranges::all_of(parts, is_known_path)) {
    return true;
  }
  // NCCL and Open MPI turn a list round with a caret.
  const std::string_view text = value.substr(value.starts_with('^') ? 1 : 0);
  const bool is_in_prefix = text.starts_with('/') && relative_to(text.substr(1), image_prefix);
  return (is_in_prefix || (!hints_at_a_login(name) && !hints_at_a_login(text))) && is_ordinary_text(text);
}

}  // namespace cswbuild::contents
