#include "support/credentials/command_line.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "support/credentials/assignments.h"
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

/// Whether the word is the `name:password` of an option such as `-u`, or has both.
bool is_login_of_option(std::string_view word_before, std::string_view word) {
  const std::string_view option = word.substr(0, word.find_first_of("=:"));
  const bool is_attached = option.starts_with("-u") && word.substr(option.size()).starts_with(':');
  return contains(word, ":") && (is_user_option(word_before) || is_user_option(option) || is_attached);
}

/// `option` is the name that the whole of `name:value` has.
bool is_secret_after_colon(std::string_view option, std::string_view name, std::string_view value) {
  if (value.starts_with(' ') || value.starts_with('/')) {  // A header or a URL, which the search of the line judges.
    return false;
  }
  if (contains(name, ".")) {  // `db.password:X` names a secret, and `zoo.auth:loader` does not.
    return is_credential_under(name, value, Suspicion::high);
  }
  return names_credential(name, value) || (is_random_argument(value) && !names_label(name) && !names_label(option));
}

/// The secret value of a word, which runs to its end whatever characters it has. It is empty if there is none.
std::string_view secret_end_of(std::string_view word_before, std::string_view word) {
  const auto is_secret = [](std::string_view name, std::string_view value) {
    return names_credential(name, value) || (is_random_argument(value) && !names_label(name));
  };
  std::string_view option = name_from(word_before, word);
  if (is_secret(option, word)) {
    return word;
  }
  if (is_login_of_option(word_before, word)) {
    return word.substr(word.find(':') + 1);
  }
  // A word may hold several names, as `--env=HF_TOKEN=X`, `lr=1,password=X` and `X-Api-Key:X` do.
  for (std::size_t mark = word.find_first_of("=:"); mark != std::string_view::npos;
       mark = word.find_first_of("=:", mark + 1)) {
    const std::string_view start = word.substr(0, mark);
    const std::string_view name = start.substr(start.find_last_of("=:,;&?/ \n") + 1);
    const std::string_view value = word.substr(mark + 1);
    if (word[mark] == '=' ? is_secret(name, value) : is_secret_after_colon(option, name, value)) {
      return value;
    }
    option = word[mark] == '=' ? name : option;
  }
  return {};
}

/// The X of `me:X@host`, which is a login although it is no URL. `val:acc@1` and `hf:org/set@main` are none.
std::string_view password_of_login(std::string_view word) {
  const std::size_t at = word.rfind('@');
  const auto login = at != std::string_view::npos ? split_once(word.substr(0, at), ":") : std::nullopt;
  if (!login) {
    return {};
  }
  const std::string_view user = login->first.substr(login->first.find_last_of("=,") + 1);
  const std::string_view host = word.substr(at + 1);
  const bool is_place = contains(user, "/") || user == "hf" || login->second.starts_with("//");
  return is_place || host.starts_with("sha256:") || parse_unsigned(host) ? std::string_view() : login->second;
}

/// The credentials in `line`, as views into it that may overlap. `words` are views into it too.
std::vector<std::string_view> secrets_in(std::string_view line, const std::vector<std::string_view>& words) {
  std::vector<std::string_view> secrets;
  for (const FoundCredential& found : find_credentials(line, Suspicion::high)) {
    secrets.push_back(line.substr(found.start, found.size));
  }
  for (const std::string_view value : values_of_secret_variables()) {
    for (std::size_t at = line.find(value); at != std::string_view::npos; at = line.find(value, at + 1)) {
      secrets.push_back(line.substr(at, value.size()));
    }
  }
  std::string_view word_before;
  for (const std::string_view word : words) {
    secrets.push_back(secret_end_of(word_before, word));
    // A word with blanks may be a command of its own, as after `bash -c`.
    for (const std::string_view piece : split(word, " \t\n")) {
      secrets.push_back(secret_end_of(word_before, piece));
      secrets.push_back(password_of_login(piece));
      word_before = piece;
    }
    word_before = word;
  }
  std::erase(secrets, "");
  return secrets;
}

}  // namespace

Command command_without_credentials(const Command& command) {
  std::string line;
  for (const std::string& word : command) {
    line.append(word).append(" ");
  }
  std::vector<std::string_view> words;
  for (std::size_t start = 0; const std::string& word : command) {
    words.push_back(std::string_view(line).substr(start, word.size()));
    start += word.size() + 1;
  }
  std::vector<bool> is_secret(line.size());
  for (const std::string_view secret : secrets_in(line, words)) {
    std::fill_n(is_secret.begin() + (secret.data() - line.data()), secret.size(), true);
  }
  Command shown;
  for (const std::string_view word : words) {
    const auto is_hidden = is_secret.begin() + (word.data() - line.data());
    std::string& text = shown.emplace_back();
    for (std::ptrdiff_t i = 0; i < std::ssize(word); ++i) {
      if (!is_hidden[i]) {
        text += word[i];
      } else if (i == 0 || !is_hidden[i - 1]) {
        text += "****";
      }
    }
  }
  return shown;
}

}  // namespace cswbuild::inline support
