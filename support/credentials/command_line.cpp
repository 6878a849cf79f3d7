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
  // An option that is only `--key` or `--auth` says as much as a variable of that name. `--label_key` does not.
  const bool is_one_word = word.find_first_of("-_") == std::string::npos;
  return !is_about_a_models_token(name, value) &&
         is_credential_under(is_one_word ? to_upper(name) : name, value, Suspicion::high);
}

/// Whether the next word is the value of this one, as after `--token`, or after the `token` of `--set token X`.
bool takes_a_value(std::string_view word) {
  const auto is_of_name = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
  return word.starts_with('-') ? !contains(word, "=") : std::ranges::all_of(word, is_of_name);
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
  if (takes_a_value(word_before) && !word.starts_with("--") && names_credential(word_before, word)) {
    return 0;
  }
  if ((word_before == "-u" || word_before == "--user") && contains(word, ":")) {
    return word.find(':') + 1;
  }
  // A word may hold several names, as `--env=HF_TOKEN=X`, `lr=1,password=X` and `X-Api-Key:X` do.
  for (std::size_t mark = word.find_first_of("=:"); mark != std::string_view::npos;
       mark = word.find_first_of("=:", mark + 1)) {
    const std::string_view start = word.substr(0, mark);
    const std::string_view value = word.substr(mark + 1);
    const bool is_assignment = word[mark] == '=' || (!value.starts_with(' ') && !value.starts_with('/'));
    if (is_assignment && names_credential(start.substr(start.find_last_of("=:,;&?/ \n") + 1), value)) {
      return mark + 1;
    }
  }
  return std::nullopt;
}

/// The part of a word that gives itself away under any name: the password of `me:X@host`, or a long and random value.
std::string_view secret_by_shape(std::string_view word) {
  const std::string_view value = word.substr(word.find('=') + 1);
  const auto login = split_once(value.substr(0, value.rfind('@')), ":");
  if (login && contains(value, "@") && !contains(login->first, "/") && !login->second.starts_with("//") &&
      !contains(value, "@sha256:")) {
    return login->second;
  }
  return !value.starts_with('-') && value.find_first_of("/. ") == std::string_view::npos && looks_random(value) ? value
                                                                                                                : "";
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
    if (const std::string_view secret = secret_by_shape(word); !secret.empty()) {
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
