#include "support/credentials/command_line.h"

#include <unistd.h>

#include <algorithm>

#include "support/credentials/credentials.h"
#include "support/credentials/values.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

/// In capitals, a name such as `key` or `auth` says more of its value.
bool names_credential(std::string_view name, std::string_view value) {
  return is_credential_under(name, value, Suspicion::high) ||
         is_credential_under(to_upper(name), value, Suspicion::high);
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
  if (word_before.starts_with('-') && !contains(word_before, "=") && !word.starts_with("--") &&
      names_credential(word_before, word)) {
    return 0;
  }
  // A word may hold several names, as `--env=HF_TOKEN=X` and `lr=1,password=X` do.
  for (std::size_t equals = word.find('='); equals != std::string_view::npos; equals = word.find('=', equals + 1)) {
    const std::string_view start = word.substr(0, equals);
    if (names_credential(start.substr(start.find_last_of("=,;&?/ \n") + 1), word.substr(equals + 1))) {
      return equals + 1;
    }
  }
  return std::nullopt;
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
