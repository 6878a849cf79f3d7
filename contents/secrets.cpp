#include "contents/secrets.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::uint64_t largest_key_file = 64 << 10;

bool is_python_code(std::string_view name) {
  return name.ends_with(".py") || name.ends_with(".pyi") || name.ends_with(".pyc") || name.ends_with(".so");
}

bool is_secret_name(std::string_view name) {
  static constexpr auto names =
      std::to_array<std::string_view>({".aws", ".azure", ".docker", ".dockercfg", ".git-credentials", ".gnupg",
                                       ".htpasswd", ".kube", ".netrc", ".npmrc", ".pgpass", ".pypirc", ".s3cfg", ".ssh",
                                       ".vault-token", "_netrc", "cswbuild.yaml", "kaggle.json", "pip.conf"});
  static constexpr auto ssh_keys = std::to_array<std::string_view>({"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"});
  static constexpr auto suffixes = std::to_array<std::string_view>({".env", ".keytab", ".p12", ".pfx", ".ppk"});
  return name.starts_with(".env") || std::ranges::count(names, name) > 0 ||
         std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); }) ||
         (std::ranges::any_of(ssh_keys, [&](std::string_view key) { return name.starts_with(key); }) &&
          !name.ends_with(".pub") && !is_python_code(name));
}

}  // namespace

bool has_secret_name(std::string_view path) {
  return path.ends_with("huggingface/token") || path.ends_with("huggingface/stored_tokens") ||
         std::ranges::any_of(split(path, "/"), is_secret_name);
}

bool is_secret_variable(std::string_view name, std::string_view value) {
  static constexpr auto endings =
      std::to_array<std::string_view>({"_ACCESS_KEY", "_APIKEY", "_API_KEY", "_AUTH", "_CREDENTIALS", "_KEY_ID",
                                       "_PASS", "_PASSPHRASE", "_PAT", "_PRIVATE_KEY", "_PWD", "TOKEN"});
  static constexpr auto of_tokenizers =
      std::to_array<std::string_view>({"_BOS_", "_CLS_", "_EOS_", "_MASK_", "_MAX_", "_PAD_", "_SEP_", "_UNK_"});
  static constexpr auto issuers =
      std::to_array<std::string_view>({"AKIA", "ghp_", "github_pat_", "glpat-", "hf_", "sk-"});
  const std::string words = "_" + to_upper(name);
  const bool is_long = value.size() >= 16;
  const bool is_named_so =
      contains(words, "SECRET") || contains(words, "PASSW") || (words.ends_with("_KEY") && is_long) ||
      (std::ranges::any_of(endings, [&](std::string_view end) { return words.ends_with(end); }) &&
       std::ranges::none_of(of_tokenizers, [&](std::string_view word) { return contains(words, word); }));
  const bool is_pointer = value.starts_with('/') && stat_path(value);
  const auto url = split_once(value, "://");
  const bool has_login =
      url && (contains(url->second.substr(0, url->second.find('/')), "@") || contains(to_lower(url->second), "token="));
  return (is_named_so && !is_pointer && !value.empty() && !parse_boolean(value)) || has_login ||
         holds_private_key(value) ||
         (is_long && std::ranges::any_of(issuers, [&](std::string_view start) { return value.starts_with(start); }));
}

bool holds_private_key(std::string_view text) {
  constexpr std::string_view opening = "-----BEGIN ";
  constexpr std::string_view base64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (std::size_t at = text.find(opening); at != std::string_view::npos; at = text.find(opening, at + 1)) {
    const auto label_and_body = split_once(text.substr(at + opening.size(), 400), "-----");
    if (!label_and_body || !contains(label_and_body->first, "PRIVATE KEY")) {
      continue;
    }
    std::size_t run = 0;
    for (const char character : label_and_body->second) {
      run = base64.find(character) == std::string_view::npos ? 0 : run + 1;
      if (run == 16) {
        return true;
      }
    }
  }
  return false;
}

bool is_secret(const Entry& entry, Memo& memo) {
  if (has_secret_name(entry.path)) {
    return true;
  }
  const bool is_key_name = entry.path.ends_with(".pem") || entry.path.ends_with(".key");
  if (!entry.is_on_disk() || entry.size > (is_key_name ? 4 * MiB : largest_key_file) || is_python_code(entry.path)) {
    return false;
  }
  return memo.get<bool>("private-key", entry.fingerprint,
                        [&] { return holds_private_key(read_all(*entry.open(), 4 * MiB, entry.host_path())); });
}

Finding secret_left_out(std::string_view host_path, std::string package) {
  return {.code = Code::secret_left_out,
          .package = std::move(package),
          .message = fmt::format("`{}` may hold credentials, and is left out", host_path),
          .hint = "if the workers need it, give it to them through a mount or the job's environment"};
}

}  // namespace cswbuild::contents
