#include "contents/secrets.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/credentials/values.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

/// "pip.conf" of "pip.conf.bak" and of "pip.conf~".
std::string_view without_backup_ending(std::string_view path) {
  for (const std::string_view ending : {"~", ".backup", ".bak", ".old", ".orig", ".save"}) {
    path.remove_suffix(path.ends_with(ending) ? ending.size() : 0);
  }
  return path;
}

template <std::size_t Count>
bool ends_with_one_of(std::string_view path, const std::array<std::string_view, Count>& names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    return path.ends_with(name) && (path.size() == name.size() || path[path.size() - name.size() - 1] == '/');
  });
}

bool is_login_folder(std::string_view path) {
  static constexpr auto folders = std::to_array<std::string_view>(
      {".aws", ".azure", ".config/gcloud", ".docker", ".gnupg", ".kube", ".ssh", "gcloud/legacy_credentials"});
  return ends_with_one_of(path, folders);
}

bool is_login_file(std::string_view path) {
  static constexpr auto files = std::to_array<std::string_view>({".dockercfg",
                                                                 ".envrc",
                                                                 ".git-credentials",
                                                                 ".htpasswd",
                                                                 ".netrc",
                                                                 ".npmrc",
                                                                 ".pgpass",
                                                                 ".pypirc",
                                                                 ".s3cfg",
                                                                 ".vault-token",
                                                                 "_netrc",
                                                                 "application_default_credentials.json",
                                                                 "containers/auth.json",
                                                                 "cswbuild.yaml",
                                                                 "gcloud/access_tokens.db",
                                                                 "gcloud/credentials.db",
                                                                 "gh/hosts.yml",
                                                                 "huggingface/token",
                                                                 "kaggle.json",
                                                                 "pip.conf",
                                                                 "rclone.conf",
                                                                 "stored_tokens"});
  static constexpr auto ssh_keys = std::to_array<std::string_view>({"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"});
  static constexpr auto suffixes = std::to_array<std::string_view>({".env", ".keytab", ".p12", ".pfx", ".ppk"});
  const std::string_view name = name_of(path);
  const bool is_ssh_key = std::ranges::any_of(ssh_keys, [&](std::string_view key) { return name.starts_with(key); }) &&
                          !name.ends_with(".pub") && !contains(name, ".py") && !name.ends_with(".so");
  return is_ssh_key || ends_with_one_of(path, files) ||
         (name.starts_with(".env.") && !mentions_any(name, {"example", "sample", "template"})) ||
         std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

std::size_t count_line_ends(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    ++count;
  }
  return count;
}

/// Whether a file such as `wandb_key.txt` holds a value and nothing else.
bool is_bare_credential(std::string_view path, std::string_view text) {
  const std::string_view name = trim(name_of(path), ".");
  const std::string_view value = trim(text);
  return value.find_first_of(" \n") == std::string_view::npos &&
         is_credential_under(to_upper(name.substr(0, name.find('.'))), value, Suspicion::usual);
}

std::string search_file(const Entry& file, Memo& memo, CompiledCode compiled) {
  const std::size_t piece_size = std::clamp<std::uint64_t>(file.size + 1, 4 * credential_reach, 256 * KiB);
  const auto reader = memo.open(file);
  std::string text = reader ? read_some(*reader, piece_size) : "";
  const bool is_elf = text.starts_with("\177ELF");
  if (text.empty() || (is_elf && compiled == CompiledCode::trusted)) {
    return {};
  }
  const bool is_binary = text.find('\0') != std::string::npos;
  std::size_t line = 1;
  // What starts near the end of a piece is judged with the next, which begins with the text around it.
  for (std::size_t first = 0;; first = credential_reach) {
    const bool is_last = text.size() < piece_size;
    const std::size_t end = text.size() - (is_last ? 0 : credential_reach);
    for (const FoundCredential& found : find_credentials(text, is_elf ? Suspicion::low : Suspicion::usual)) {
      if (found.start >= first && found.start < end) {
        line += count_line_ends(std::string_view(text).substr(0, found.start));
        return is_binary ? std::string(found.kind) : fmt::format("{} in line {}", found.kind, line);
      }
    }
    if (is_last) {
      return text.size() < KiB && is_bare_credential(file.path, text) ? "a key or a token" : "";
    }
    line += count_line_ends(std::string_view(text).substr(0, end - credential_reach));
    text.erase(0, end - credential_reach).append(read_some(*reader, piece_size));
  }
}

/// A link ships as a copy of its file, under a name of its own.
bool is_link_to_login_store(const std::string& host_path) {
  std::error_code error;
  if (!fs::is_symlink(host_path, error)) {
    return false;
  }
  const std::string real = fs::canonical(host_path, error);
  return is_login_file(without_backup_ending(real)) || is_login_folder(parent_of(real));
}

}  // namespace

std::optional<std::string_view> login_store_in(std::string_view path) {
  for (std::size_t end = path.find('/'); end != std::string_view::npos; end = path.find('/', end + 1)) {
    if (is_login_folder(path.substr(0, end))) {
      return path.substr(0, end);
    }
  }
  return is_login_folder(path) || is_login_file(without_backup_ending(path)) ? std::optional(path) : std::nullopt;
}

bool is_secret_variable(std::string_view name, std::string_view value) {
  const bool names_a_file = value.starts_with('/') && stat_path(value);
  return (!names_a_file && is_credential_under(to_upper(name), value, Suspicion::high)) ||
         !find_credentials(value, Suspicion::high).empty();
}

std::string describe_credential_in(const Entry& file, Memo& memo, CompiledCode compiled) {
  const Fingerprint key = file.fingerprint.with(name_of(file.path)).with(static_cast<std::uint64_t>(compiled));
  return memo.get<std::string>("credential", key, [&]() -> std::string {
    const bool is_login = file.is_on_disk() && is_link_to_login_store(file.host_path());
    return is_login ? std::string(linked_logins) : search_file(file, memo, compiled);
  });
}

}  // namespace cswbuild::contents
