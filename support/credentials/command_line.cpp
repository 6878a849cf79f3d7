#include "support/credentials/command_line.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "support/credentials/credentials.h"
#include "support/credentials/values.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::string_view blanks = " \t\n";

/// Models have tokens too: `--eot_token '<|eot|>'`.
bool is_about_a_models_token(std::string_view name, std::string_view value) {
  return to_lower(name).ends_with("token") && (value.starts_with('<') || value.starts_with('['));
}

std::string last_word_of(std::string_view name) { return to_lower(name.substr(name.find_last_of("-_.") + 1)); }

bool names_credential(std::string_view name, std::string_view value) {
  const std::string word = last_word_of(name);
  if (word == "pw" || word == "creds" || word.ends_with("password")) {
    return !value.empty();
  }
  return !is_about_a_models_token(name, value) && is_credential_as_argument(name, value);
}

bool is_secret_under(std::string_view name, std::string_view value) {
  return names_credential(name, value) || (is_random_argument(value) && !names_label(name));
}

bool has_capital(std::string_view text) { return to_lower(text) != text; }

/// The name that a word has from the one before it, as after `--token`, or after the `token` of `--set token X`.
std::string_view name_from(std::string_view word_before, std::string_view word) {
  const auto is_of_name = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
  const bool takes_it = word_before.starts_with('-')
                            ? !contains(word_before, "=") && !word.starts_with("--")
                            : std::ranges::all_of(word_before, is_of_name) && !word.starts_with('-');
  return takes_it ? word_before : "";
}

/// A shell has put such a value wherever the user wrote `$NAME`. A short one would match other words by chance. One
/// without capitals may be a commit or the name of a run, so then the variable's name decides.
std::vector<std::string_view> values_of_secret_variables() {
  constexpr std::size_t shortest = 6;
  std::vector<std::string_view> values;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const auto [name, value] = split_once(*variable, "=").value_or(std::pair<std::string_view, std::string_view>());
    if (value.size() >= shortest && !value.starts_with('/') &&
        (has_capital(value) ? is_secret_under(name, value) : names_credential(name, value))) {
      values.push_back(value);
    }
  }
  return values;
}

/// Whether the word is the `name:password` of an option such as `-u`, or has both.
bool is_login_of_option(std::string_view word_before, std::string_view word) {
  const std::string_view user = word.substr(0, word.find(':'));
  const bool is_attached = (user.starts_with("-u") && !contains(user, "=")) || user.starts_with("--user=") ||
                           user.starts_with("--proxy-user=");
  return contains(word, ":") &&
         (is_attached || word_before == "-u" || word_before == "--user" || word_before == "--proxy-user");
}

/// `option` is the name that the whole of `name:value` has.
bool is_secret_after_colon(std::string_view option, std::string_view name, std::string_view value) {
  if (value.starts_with(' ') || value.starts_with('/')) {  // A header or a URL, which the search of the line judges.
    return false;
  }
  if (contains(name, ".")) {  // `db.password:X` names a secret, and `zoo.auth:loader` a function in a module.
    const std::string last = last_word_of(name);
    const bool is_plain = last == "password" || last == "pw" || last == "token" || last == "secret" || last == "key";
    return is_plain && names_credential(name, value);
  }
  return names_label(option) ? names_credential(name, value) : is_secret_under(name, value);
}

/// The secret value of a word, which runs to its end whatever characters it has. It is empty if there is none.
std::string_view secret_end_of(std::string_view word_before, std::string_view word) {
  std::string_view option = name_from(word_before, word);
  if (is_secret_under(option, word)) {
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
    if (word[mark] == '=' ? is_secret_under(name, value) : is_secret_after_colon(option, name, value)) {
      return value;
    }
    option = word[mark] == '=' ? name : option;
  }
  return {};
}

/// Whether what stands between a colon and an `@` is a path, as in `train:/home/me@lab` and `hf:Org/set@main`.
bool is_path_after(std::string_view scheme, std::string_view text) {
  return contains(text, "/") &&
         (scheme == "hf" || !has_capital(text) || (text.starts_with('/') && !looks_random(text)));
}

/// The X of `me:X@host`, in a URL or alone. It may have a `/`, where the search of the line stops.
std::string_view password_of_login(std::string_view word) {
  const auto url = split_once(word, "://");
  const std::string_view rest = url ? url->second : word;
  const std::size_t at = rest.rfind('@');
  const auto login = at != std::string_view::npos ? split_once(rest.substr(0, at), ":") : std::nullopt;
  if (!login) {
    return {};
  }
  const std::string_view user = login->first.substr(login->first.find_last_of("=,") + 1);
  const std::string_view password = login->second;
  const std::string_view host = rest.substr(at + 1);
  const bool is_port = contains(password, "/") && parse_unsigned(password.substr(0, password.find('/')));
  const bool is_place =
      contains(user, "/") || user.starts_with('[') || is_port || (!url && is_path_after(user, password));
  const bool is_version = host.starts_with("sha256:") || parse_unsigned(host);  // As in `val:acc@1`.
  return is_place || is_version ? std::string_view() : password;
}

/// The words that a shell would make of one, as views into it and without their outer quotes.
std::vector<std::string_view> pieces_of(std::string_view word) {
  constexpr std::string_view quotes = "'\"";
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0, end = 0; start < word.size(); start = ++end) {
    for (; end < word.size() && !contains(blanks, word.substr(end, 1)); ++end) {
      const bool opens = contains(quotes, word.substr(end, 1)) && contains(word.substr(end + 1), word.substr(end, 1));
      end = opens ? word.find(word[end], end + 1) : end;
    }
    if (const std::string_view piece = trim(word.substr(start, end - start), quotes); !piece.empty()) {
      pieces.push_back(piece);
    }
  }
  return pieces;
}

/// A word with blanks may be a command of its own, as after `bash -c`, and may have such a word in its turn.
void add_secrets_of(const std::vector<std::string_view>& words, int depth, std::vector<std::string_view>& secrets) {
  std::string_view word_before;
  for (const std::string_view word : words) {
    secrets.push_back(secret_end_of(std::exchange(word_before, word), word));
    if (depth > 0 && word.find_first_of(blanks) != std::string_view::npos) {
      add_secrets_of(pieces_of(word), depth - 1, secrets);
    }
  }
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
  std::ranges::transform(split(line, blanks), std::back_inserter(secrets), password_of_login);
  constexpr int deepest_command = 3;
  add_secrets_of(words, deepest_command, secrets);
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
