#include "support/credentials/command_line.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "support/credentials/credentials.h"
#include "support/credentials/values.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

/// Models have tokens too: `--eot_token '<|eot|>'`.
bool is_about_a_models_token(std::string_view name, std::string_view value) {
  return to_lower(name).ends_with("token") && (value.starts_with('<') || value.starts_with('['));
}

bool names_credential(std::string_view name, std::string_view value) {
  const std::string word = to_lower(trim(name, "-"));
  if (word == "pw" || word == "creds" || word.ends_with("password")) {
    return !value.empty();
  }
  return !is_about_a_models_token(name, value) && is_credential_as_argument(name, value);
}

/// The name that a word has from the one before it, as after `--token`, or after the `token` of `--set token X`.
std::string_view name_from(std::string_view word_before, std::string_view word) {
  const auto is_of_name = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
  const bool takes_it = word_before.starts_with('-')
                            ? !contains(word_before, "=") && !word.starts_with("--")
                            : std::ranges::all_of(word_before, is_of_name) && !word.starts_with('-');
  return takes_it ? word_before : "";
}

/// A shell has put such a value wherever the user wrote `$NAME`. A short one would match other words by chance.
std::vector<std::string_view> values_of_secret_variables() {
  constexpr std::size_t shortest = 6;
  std::vector<std::string_view> values;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const auto parts = split_once(*variable, "=");
    if (parts && parts->second.size() >= shortest && !parts->second.starts_with('/') &&
        names_credential(parts->first, parts->second)) {
      values.push_back(parts->second);
    }
  }
  return values;
}

/// Where the secret value of a word starts, which runs to its end whatever characters it has.
std::optional<std::size_t> start_of_named_secret(std::string_view word_before, std::string_view word) {
  if (names_credential(name_from(word_before, word), word)) {
    return 0;
  }
  const bool is_login =
      word_before == "-u" || word_before == "--user" || word.starts_with("-u") || word.starts_with("--user=");
  if (is_login && contains(word, ":")) {
    return word.find(':') + 1;
  }
  // A word may hold several names, as `--env=HF_TOKEN=X`, `lr=1,password=X` and `X-Api-Key:X` do.
  for (std::size_t mark = word.find_first_of("=:"); mark != std::string_view::npos;
       mark = word.find_first_of("=:", mark + 1)) {
    const std::string_view start = word.substr(0, mark);
    const std::string_view name = start.substr(start.find_last_of("=:,;&?/ \n") + 1);
    const std::string_view value = word.substr(mark + 1);
    // A colon is also in a URL, in `zoo.auth:loader`, and in a header that the search of the whole line finds.
    const bool is_assignment =
        word[mark] == '=' || (!value.starts_with(' ') && !value.starts_with('/') && !contains(name, "."));
    if (is_assignment && names_credential(name, value)) {
      return mark + 1;
    }
  }
  return std::nullopt;
}

/// The X of `me:X@host`, which is a login although it is no URL. `val:acc@1` and `hf:org/set@main` are none.
std::string_view password_of_login(std::string_view word) {
  const std::size_t at = word.rfind('@');
  const auto login = at != std::string_view::npos ? split_once(word.substr(0, at), ":") : std::nullopt;
  const std::string_view host = word.substr(at + 1);
  const bool is_login =
      login && !contains(word.substr(0, at), "/") && !host.starts_with("sha256:") && !parse_unsigned(host);
  return is_login ? login->second : "";
}

/// For each byte of `line`, whether it is part of a credential.
std::vector<bool> secret_bytes_of(std::string_view line) {
  std::vector<bool> is_secret(line.size());
  const auto mark = [&](std::size_t start, std::size_t size) {
    std::fill_n(is_secret.begin() + static_cast<std::ptrdiff_t>(start), size, true);
  };
  for (const FoundCredential& found : find_credentials(line, Suspicion::high)) {
    mark(found.start, found.size);
  }
  for (const std::string_view word : split(line, " ")) {
    if (const std::string_view secret = password_of_login(word); !secret.empty()) {
      mark(secret.data() - line.data(), secret.size());
    }
  }
  for (const std::string_view value : values_of_secret_variables()) {
    for (std::size_t at = line.find(value); at != std::string_view::npos; at = line.find(value, at + 1)) {
      mark(at, value.size());
    }
  }
  return is_secret;
}

}  // namespace

Command command_without_credentials(const Command& command) {
  std::string line;
  for (const std::string& word : command) {
    line.append(word).append(" ");
  }
  const std::vector<bool> is_secret = secret_bytes_of(line);
  Command shown;
  std::string_view word_before;
  std::size_t offset = 0;
  for (const std::string& word : command) {
    const std::size_t named = start_of_named_secret(word_before, word).value_or(word.size());
    std::string& text = shown.emplace_back();
    bool was_hidden = false;
    for (std::size_t i = 0; i < word.size(); ++i) {
      const bool is_hidden = i >= named || is_secret[offset + i];
      if (!is_hidden) {
        text += word[i];
      } else if (!was_hidden) {
        text += "****";
      }
      was_hidden = is_hidden;
    }
    offset += word.size() + 1;
    word_before = word;
  }
  return shown;
}

}  // namespace cswbuild::inline support
