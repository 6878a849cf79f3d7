#include "resolver/settings/netrc.h"

#include <algorithm>
#include <map>

#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

/// Takes one word, with quotes and backslashes as Python's `netrc` reads them, off the front of `text`.
std::string take_netrc_word(std::string_view& text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  const bool quoted = text.starts_with('"');
  std::string word;
  std::size_t at = quoted ? 1 : 0;
  for (; at < text.size() && (quoted ? text[at] != '"' : !contains(blanks, text.substr(at, 1))); ++at) {
    at += text[at] == '\\' && at + 1 < text.size() ? 1 : 0;
    word += text[at];
  }
  text.remove_prefix(std::min(at + (quoted ? 1 : 0), text.size()));
  return word;
}

void skip_netrc_until(std::string_view& text, std::string_view end) {
  text.remove_prefix(std::min(text.find(end), text.size()));
}

}  // namespace

std::string read_netrc() {
  const auto named = environment_variable("NETRC");
  const auto home = home_directory();
  if (!named && !home) {
    return {};
  }
  try {
    return read_text(named ? fs::path(*named) : *home / ".netrc", MiB);
  } catch (const Error&) {
    return {};  // So does pip, and the index then says that it wants a login.
  }
}

std::optional<Credentials> find_netrc_login(std::string_view netrc, std::string_view host) {
  std::map<std::string, Credentials> logins;  // The default is under the empty name.
  Credentials* login = nullptr;
  while (!netrc.empty()) {
    const std::string word = take_netrc_word(netrc);
    if (word.starts_with('#')) {
      skip_netrc_until(netrc, "\n");
    } else if (word == "macdef") {
      skip_netrc_until(netrc, "\n\n");
    } else if (word == "machine" || word == "default") {
      login = &(logins[word == "machine" ? to_lower(take_netrc_word(netrc)) : ""] = {});
    } else if (login != nullptr && (word == "login" || word == "user")) {
      login->username = take_netrc_word(netrc);
    } else if (login != nullptr && word == "password") {
      login->password = take_netrc_word(netrc);
    } else if (word == "account") {
      take_netrc_word(netrc);
    }
  }
  const auto found = logins.find(logins.contains(std::string(host)) ? std::string(host) : "");
  return found == logins.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cswbuild::resolver
