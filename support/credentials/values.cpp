#include "support/credentials/values.h"

#include <algorithm>
#include <vector>

#include "support/credentials/sighting.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::size_t shortest_random_value = 16;
constexpr std::size_t shortest_password = 6;

constexpr bool is_numeral(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_small_letter(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_any_letter(char c) { return is_small_letter(c) || is_capital(c); }

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// "hf", "api" and "key" of "HF_API_KEY", "--hf-api-key" and "hfApiKey".
std::vector<std::string> words_of_name(std::string_view name) {
  std::string spaced;
  char before = ' ';
  for (const char c : name) {
    spaced += is_capital(c) && is_small_letter(before) ? " " : "";
    spaced += is_any_letter(c) ? c : ' ';
    before = c;
  }
  const std::string lower = to_lower(spaced);
  const std::vector<std::string_view> words = split(lower, " ");
  return {words.begin(), words.end()};
}

/// What a name says of its value, from the least to the most.
enum class NameSays : std::uint8_t {
  nothing,
  some_key,  ///< `DATASET_KEY`, which may as well be that of a table.
  perhaps_secret,
  secret,
  some_pass,  ///< `FUSION_PASS`, which may as well be a step of a program.
  password,
};

/// Whether the name is that of something about a credential, or of the tokens and keys that are none.
bool is_harmless_name(const std::vector<std::string>& words) {
  const auto is_of_another_sort = [](const std::string& word) {
    return is_among(word, {"bos", "cls", "eos", "mask", "max", "pad", "sep", "unk", "continuation", "next", "page",
                           "idempotency", "pub", "public", "request"});
  };
  const bool is_key_id = words.size() > 1 && words.back() == "id" && words[words.size() - 2] == "key";
  return std::ranges::any_of(words, is_of_another_sort) ||
         (!is_key_id && is_among(words.back(), {"arn", "dir",  "endpoint", "env",    "file",   "format", "hash",
                                                "id",  "ids",  "len",      "length", "method", "mode",   "name",
                                                "out", "path", "sha",      "size",   "type",   "uri",    "url"}));
}

bool makes_key_secret(std::string_view word) {
  return is_among(word, {"access",  "account",    "admin",  "api",     "app",     "application",  "auth",
                         "client",  "encryption", "hf",     "licence", "license", "master",       "openai",
                         "private", "service",    "shared", "signing", "storage", "subscription", "wandb"});
}

/// Whether a word names a service, or something else to which one logs in.
bool takes_login(std::string_view word) {
  return makes_key_secret(word) ||
         is_among(word, {"anthropic", "aws",   "azure", "cerebras", "clearml",  "comet", "database", "datadog",
                         "db",        "email", "ftp",   "github",   "kaggle",   "ldap",  "login",    "mail",
                         "mlflow",    "mongo", "my",    "mysql",    "neptune",  "pg",    "postgres", "proxy",
                         "redis",     "root",  "smtp",  "ssh",      "together", "user"});
}

/// What a name that ends in "pass" says, by the word before that.
NameSays what_pass_says(std::string_view before, bool is_in_capitals) {
  if (takes_login(before) || (before.empty() && is_in_capitals)) {
    return NameSays::password;
  }
  if (is_among(before, {"backward", "band", "bwd", "first", "forward", "fwd", "high", "last", "low", "multi", "second",
                        "single"})) {
    return NameSays::nothing;
  }
  return is_in_capitals ? NameSays::some_pass : NameSays::perhaps_secret;
}

NameSays what_word_says(const std::vector<std::string>& words, std::size_t index, bool is_in_capitals) {
  const std::string& word = words[index];
  const std::string_view before = index > 0 ? std::string_view(words[index - 1]) : std::string_view();
  const bool is_last = index + 1 == words.size();
  if (contains(word, "passw") || word == "passphrase") {
    return is_last ? NameSays::password : NameSays::secret;
  }
  if (is_last && is_among(word, {"pass", "pwd"})) {
    return word == "pwd" ? NameSays::password : what_pass_says(before, is_in_capitals);
  }
  if (word.ends_with("key") &&
      makes_key_secret(word == "key" ? before : std::string_view(word).substr(0, word.size() - 3))) {
    return NameSays::secret;
  }
  if (word.ends_with("token") || word.ends_with("secret") ||
      is_among(word, {"authorization", "bearer", "credential", "credentials"})) {
    return is_last ? NameSays::secret : NameSays::perhaps_secret;
  }
  if (is_last && is_among(word, {"auth", "pat"})) {
    return is_in_capitals ? NameSays::secret : NameSays::perhaps_secret;
  }
  if (is_last && word == "key" && is_in_capitals && !is_among(before, {"cache", "gpg", "sort"})) {
    return before.empty() || std::ranges::any_of(words, takes_login) ? NameSays::perhaps_secret : NameSays::some_key;
  }
  return contains(word, "secret") ? NameSays::perhaps_secret : NameSays::nothing;
}

NameSays what_name_says(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  NameSays most = NameSays::nothing;
  if (!words.empty() && !is_harmless_name(words)) {
    const bool is_in_capitals = std::ranges::none_of(name, is_small_letter);
    for (std::size_t i = 0; i < words.size(); ++i) {
      most = std::max(most, what_word_says(words, i, is_in_capitals));
    }
  }
  return most;
}

/// Whether a value is more than a word or a name in a program, such as `required` or `args.db_password2`.
bool looks_like_password(std::string_view value) {
  const bool has_symbol = value.find_first_of("!#$%&*+?@^") < value.size() - 1 || value.ends_with('!');
  const bool is_name = value.find_first_of("._") != std::string_view::npos && std::ranges::none_of(value, is_capital);
  const bool is_phrase = value.size() >= shortest_random_value && std::ranges::all_of(value, is_small_letter);
  return value.size() >= shortest_password && may_be_password(value) && std::ranges::any_of(value, is_any_letter) &&
         (has_symbol || is_phrase || (std::ranges::any_of(value, is_numeral) && !is_name));
}

/// Whether a value is spelt as a term of the trade is, such as `bfloat16`, `conv2d` or `top-k8`.
bool looks_like_term(std::string_view value) {
  const auto is_plain = [](char c) { return is_alphanumeric_byte(c) || c == '_' || c == '-'; };
  return std::ranges::all_of(value, is_plain) && std::ranges::count_if(value, is_numeral) <= 3 &&
         (std::ranges::none_of(value.substr(1), is_capital) || std::ranges::none_of(value, is_small_letter));
}

/// Whether a value could be an MD5, a SHA-1, a SHA-256 or a UUID.
bool looks_like_digest(std::string_view value) {
  const auto digits = value.size() - std::ranges::count(value, '-');
  return (digits == 32 || digits == 40 || digits == 64) &&
         value.find_first_not_of("0123456789abcdefABCDEF-") == std::string_view::npos;
}

/// "pass" of "pass1" and of "pass123".
std::string_view without_counting(std::string_view value) {
  const std::size_t end = value.find_last_not_of("0123456789") + 1;
  return std::string_view("1234567890").starts_with(value.substr(end)) ? value.substr(0, end) : value;
}

bool is_path_value(std::string_view value) {
  return (value.starts_with('/') || value.starts_with("~/") || value.starts_with("./")) && !looks_random(value);
}

}  // namespace

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  const std::string lower = to_lower(text);
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(lower, part); });
}

bool looks_random(std::string_view value) {
  std::size_t numerals = 0;
  std::size_t hex_letters = 0;
  std::size_t changes = 0;  // Between a numeral and a letter, and from a small letter to a capital.
  std::size_t piece = 0;
  std::size_t capitals = 0;
  std::size_t capitalised_words = 0;
  std::size_t longest_piece = 0;
  char before = ' ';
  for (const char c : value) {
    numerals += is_numeral(c) ? 1 : 0;
    hex_letters += (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F') ? 1 : 0;
    capitals += is_capital(c) ? 1 : 0;
    capitalised_words += is_capital(before) && is_small_letter(c) ? 1 : 0;
    piece = is_alphanumeric_byte(c) ? piece + 1 : 0;
    longest_piece = std::max(longest_piece, piece);
    changes += piece > 1 && (is_numeral(c) != is_numeral(before) || (is_capital(c) && is_small_letter(before))) ? 1 : 0;
    before = c;
  }
  const std::size_t hex = numerals + hex_letters;
  const bool is_hex = numerals > 0 && hex_letters > 0 && hex >= shortest_random_value && hex * 5 >= value.size() * 4;
  // Names in camel case change every five letters or so. Random letters and numerals change twice as often.
  const bool is_class_name = capitals > 1 && capitals == capitalised_words && is_capital(value.front());
  const std::size_t usual_gap = numerals > 0 ? 6 : 4;
  return value.size() >= shortest_random_value && longest_piece >= 8 && !is_placeholder(value) &&
         (is_hex || (changes * usual_gap >= value.size() && !is_class_name));
}

bool is_placeholder(std::string_view value) { return mentions_any(value, {"example", "xxxxxx", "****", "..."}); }

bool may_be_password(std::string_view value) {
  const bool is_template = value.find_first_of("<[{(\\") != std::string_view::npos || value.starts_with('$') ||
                           value.starts_with('%') || value.starts_with('*');
  // A count makes no password of a plain word. "tiger" and "geheim" are from the manuals of databases and of Python.
  const std::string_view stem =
      std::ranges::all_of(without_counting(value), is_small_letter) ? without_counting(value) : value;
  const bool is_stock_word =
      value == "tiger" || (std::ranges::none_of(stem, is_numeral) &&
                           mentions_any(stem, {"bar", "change", "dummy", "foo", "geheim", "key", "pass", "pw",
                                               "redacted", "secret", "test", "token", "xxx", "your"}));
  return !value.empty() && !is_template && !is_stock_word && !is_placeholder(value);
}

bool is_credential_under(std::string_view name, std::string_view value, Suspicion suspicion) {
  const NameSays says = what_name_says(name);
  if (says == NameSays::nothing || value.empty() || is_path_value(value)) {
    return false;
  }
  if (suspicion != Suspicion::high) {
    const bool wants_password = says == NameSays::password || (says == NameSays::some_pass && !looks_like_term(value));
    const bool is_identifier = says == NameSays::some_key && looks_like_digest(value);
    return (looks_random(value) && !contains(value, "://") && !is_identifier) ||
           (wants_password && looks_like_password(value));
  }
  if (says <= NameSays::perhaps_secret) {
    return value.size() >= shortest_random_value || looks_like_password(value);
  }
  const bool is_count = says == NameSays::secret && value.size() <= shortest_password && parse_unsigned(value);
  return !is_count && !parse_boolean(value);
}

bool is_credential_as_argument(std::string_view name, std::string_view value) {
  const std::string capitals = to_upper(name);
  const Suspicion suspicion = what_name_says(capitals) == NameSays::some_key ? Suspicion::usual : Suspicion::high;
  if (is_credential_under(name, value, Suspicion::high) || is_credential_under(capitals, value, suspicion)) {
    return true;
  }
  // `--secret_id` and `--request_token` have a harmless word too, so their values decide.
  const auto hints = [](const std::string& word) {
    return word == "api" || word == "auth" || word == "key" || what_name_says(word) != NameSays::nothing;
  };
  return std::ranges::any_of(words_of_name(name), hints) && is_random_argument(value);
}

bool is_random_argument(std::string_view value) {
  const std::string_view unpadded = value.substr(0, value.find_last_not_of('=') + 1);
  return !value.starts_with('-') && unpadded.find_first_of("/.,:= ") == std::string_view::npos &&
         looks_random(unpadded);
}

bool names_label(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  return !words.empty() &&
         (is_harmless_name(words) || is_among(words.back(), {"commit", "image", "model", "revision", "run", "tag"}));
}

}  // namespace cswbuild::inline support
