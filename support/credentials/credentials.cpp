#include "support/credentials/credentials.h"

#include <algorithm>
#include <array>
#include <optional>

#include "support/credentials/assignments.h"
#include "support/credentials/sighting.h"
#include "support/credentials/values.h"
#include "support/text/lexing.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

/// A token that begins with `prefix`, and goes on with at least `least` letters, numerals and `others`.
struct TokenShape {
  std::string_view prefix;
  std::size_t least = 0;
  std::string_view others;
  std::string_view kind;
};

constexpr auto token_shapes = std::to_array<TokenShape>({
    {"hf_", 30, "", "a Hugging Face token"},
    {"api_org_", 30, "", "a Hugging Face token"},
    {"wandb_v1_", 30, "_-", "a Weights & Biases key"},
    {"KGAT_", 30, "", "a Kaggle token"},
    {"ghp_", 30, "", "a GitHub token"},
    {"gho_", 30, "", "a GitHub token"},
    {"ghr_", 30, "", "a GitHub token"},
    {"ghs_", 30, "", "a GitHub token"},
    {"ghu_", 30, "", "a GitHub token"},
    {"github_pat_", 40, "_", "a GitHub token"},
    {"glpat-", 20, "_-.", "a GitLab token"},
    {"gldt-", 20, "_-", "a GitLab token"},
    {"glptt-", 20, "_-", "a GitLab token"},
    {"glrt-", 20, "_-.", "a GitLab token"},
    {"AKIA", 16, "", "an AWS access key"},
    {"ASIA", 16, "", "an AWS access key"},
    {"ABSK", 100, "+/=", "an Amazon Bedrock key"},
    {"bedrock-api-key-", 40, "+/=", "an Amazon Bedrock key"},
    {"AIza", 35, "_-", "a Google API key"},
    {"ya29.", 30, "_-.", "a Google access token"},
    {"GOCSPX-", 24, "_-", "a Google client secret"},
    {"1//0", 40, "_-", "a Google refresh token"},
    {"sk-ant-", 30, "_-", "an Anthropic key"},
    {"sk-proj-", 30, "_-", "an OpenAI key"},
    {"sk-svcacct-", 30, "_-", "an OpenAI key"},
    {"sk-admin-", 30, "_-", "an OpenAI key"},
    {"sk-or-v1-", 30, "", "an OpenRouter key"},
    {"sk-", 32, "", "an API key"},
    {"csk-", 40, "", "a Cerebras key"},
    {"gsk_", 40, "", "a Groq key"},
    {"xai-", 60, "", "an xAI key"},
    {"nvapi-", 40, "_-", "an NVIDIA key"},
    {"r8_", 35, "", "a Replicate token"},
    {"lsv2_", 35, "_", "a LangSmith key"},
    {"dapi", 32, "", "a Databricks token"},
    {"xoxa-", 20, "-", "a Slack token"},
    {"xoxb-", 20, "-", "a Slack token"},
    {"xoxp-", 20, "-", "a Slack token"},
    {"xapp-", 30, "-", "a Slack token"},
    {"sk_live_", 20, "", "a Stripe key"},
    {"rk_live_", 20, "", "a Stripe key"},
    {"SG.", 60, "_-.", "a SendGrid key"},
    {"pypi-Ag", 50, "_-", "a PyPI token"},
    {"npm_", 36, "", "an npm token"},
    {"dckr_pat_", 24, "_-", "a Docker Hub token"},
    {"AKCp", 60, "", "an Artifactory key"},
    {"cmVmdGtu", 50, "", "an Artifactory token"},
    {"dop_v1_", 60, "", "a DigitalOcean token"},
    {"hvs.", 24, "_-", "a Vault token"},
    {"tskey-", 24, "-", "a Tailscale key"},
    {"AGE-SECRET-KEY-1", 50, "", "an age key"},
    {"eyJ", 40, "_-.", "a JSON Web Token"},
});

/// What the search, which looks at every byte, needs to know of one.
struct ByteTraits {
  bool is_in_word = false;
  bool is_control = false;
  bool may_follow_name = false;
  bool may_end_item = false;
  bool may_end_variable = false;  ///< As of `KEY`, `TOKEN`, `SECRET`, `PASSWORD`, `PASS` and `AUTH`.
  bool may_begin_escape = false;
  bool may_begin_separator = false;     ///< After a blank.
  bool may_begin_command_word = false;  ///< As of `--token`, `Bearer`, `login` and `password`, which a blank follows.
  std::uint64_t shapes_as_first = 0;    ///< A bit for each of `token_shapes` whose prefix begins with this byte.
  std::uint64_t shapes_as_second = 0;
};

constexpr auto byte_traits = [] {
  static_assert(token_shapes.size() <= 64);
  std::array<ByteTraits, 256> all{};
  for (std::size_t byte = 0; byte < all.size(); ++byte) {
    const auto c = static_cast<char>(byte);
    all[byte].is_in_word = is_alphanumeric_byte(c) || c == '_' || c == '-';
    all[byte].is_control = byte < '\t';
    all[byte].may_follow_name = std::string_view("=:>\"'\\ \t").find(c) != std::string_view::npos;
    all[byte].may_end_item = c == '\n' || c == '\r' || c == ',';
    all[byte].may_end_variable = std::string_view("YNTDSH").find(c) != std::string_view::npos;
    all[byte].may_begin_escape = byte < '\t' || byte > '~' || c == '\\' || c == '%' || c == '[';
    all[byte].may_begin_separator = c == '=' || c == ':' || is_blank(c);
    all[byte].may_begin_command_word = c == '-' || c == 'B' || c == 'l' || c == 'p';
  }
  for (std::size_t i = 0; i < token_shapes.size(); ++i) {
    all[static_cast<unsigned char>(token_shapes[i].prefix[0])].shapes_as_first |= std::uint64_t{1} << i;
    all[static_cast<unsigned char>(token_shapes[i].prefix[1])].shapes_as_second |= std::uint64_t{1} << i;
  }
  return all;
}();

const ByteTraits& traits_of(char c) { return byte_traits[static_cast<unsigned char>(c)]; }

/// Some prefixes also begin ordinary words and data, so more is asked of what follows them.
bool suits_its_issuer(const TokenShape& shape, std::string_view body) {
  if (shape.prefix == "AKIA" || shape.prefix == "ASIA") {
    return body.size() == shape.least && to_upper(body) == body;
  }
  if (shape.prefix == "eyJ") {
    return contains(body, ".eyJ") && body.rfind('.') > body.find(".eyJ") && !body.ends_with('.');
  }
  if (shape.prefix == "AIza") {
    return body.size() == shape.least;
  }
  return shape.prefix == "hf_" || shape.prefix.starts_with("gh") || shape.prefix.size() > 5 || looks_random(body);
}

std::optional<Sighting> token_at(std::string_view text) {
  if (text.size() < 2 || (traits_of(text[0]).shapes_as_first & traits_of(text[1]).shapes_as_second) == 0) {
    return std::nullopt;
  }
  for (const TokenShape& shape : token_shapes) {
    if (std::string_view rest = text.substr(0, judged_length); take(rest, shape.prefix)) {
      const std::string_view body = take_while(
          rest, [&](char c) { return is_alphanumeric_byte(c) || shape.others.find(c) != std::string_view::npos; });
      if (body.size() >= shape.least && !is_placeholder(body) && suits_its_issuer(shape, body)) {
        return Sighting{text.substr(0, shape.prefix.size() + body.size()), shape.kind};
      }
    }
  }
  return std::nullopt;
}

/// A shorter word is searched for a token only at its start, or after the hyphen with which it starts.
constexpr std::size_t shortest_word_with_token = 21;

/// A hyphen joins the words of a name, but also leads to a token in `${A:-token}` and in a line that a patch removes.
/// `text` begins with `word`. Far inside a long word, which is encoded data, a prefix would be there by chance.
std::optional<Sighting> token_after_hyphen(std::string_view word, std::string_view text) {
  const std::string_view head = word.substr(0, 64);
  for (std::size_t at = head.find('-'); at != std::string_view::npos; at = head.find('-', at + 1)) {
    if (const auto token = token_at(text.substr(at + 1))) {
      return token;
    }
  }
  return std::nullopt;
}

/// An escape such as `\n`, `%3D` or a terminal's `[0m`, or the length byte of a binary format, may run into a token.
std::size_t escape_length(char before, std::string_view word) {
  if (before == '[') {
    const std::size_t end = word.find_first_not_of("0123456789");
    return end != std::string_view::npos && word[end] == 'm' ? end + 1 : 0;
  }
  return before == '%' ? 2 : (traits_of(before).may_begin_escape ? 1 : 0);
}

/// A key in PEM form, be it inside a JSON string. Code that only names the first line of one has no body after it.
std::optional<Sighting> private_key_at(std::string_view text) {
  constexpr std::size_t shortest_line = 40;
  std::string_view rest = text.substr(0, 400);
  const auto label_and_body = take(rest, "-----BEGIN ") ? split_once(rest, "-----") : std::nullopt;
  if (!label_and_body || !contains(label_and_body->first, "PRIVATE KEY")) {
    return std::nullopt;
  }
  std::size_t run = 0;
  for (const char& c : label_and_body->second) {
    run = is_alphanumeric_byte(c) || c == '+' || c == '/' ? run + 1 : 0;
    if (run == shortest_line) {
      return Sighting{text.substr(0, text.find("-----END", &c - text.data())), "a private key"};
    }
  }
  return std::nullopt;
}

/// Manuals show logins at a few hosts, so there a password must look like one.
bool is_password_at(std::string_view host, std::string_view password) {
  constexpr auto stock_hosts = std::to_array<std::string_view>(
      {"localhost", "127.0.0.1", "host", "hostname", "example.com", "example.net", "example.org"});
  const bool is_stock_host = std::ranges::any_of(stock_hosts, [&](std::string_view stock) {
    return host == stock || (host.ends_with(stock) && host[host.size() - stock.size() - 1] == '.');
  });
  return may_be_password(password) && (!is_stock_host || is_credential_under("password", password, Suspicion::usual));
}

std::optional<Sighting> login_in(std::string_view authority, Suspicion suspicion) {
  const std::size_t at = authority.rfind('@');
  if (at == std::string_view::npos || at == 0) {
    return std::nullopt;
  }
  const std::string_view login = authority.substr(0, at);
  const std::string_view host = authority.substr(at + 1, authority.find(':', at) - at - 1);
  const auto parts = split_once(login, ":");
  const bool is_real =
      parts ? (is_password_at(host, parts->second) && parts->first != parts->second) || looks_random(parts->first)
            : looks_random(login);
  // The user `git` is part of a repository's address.
  return is_real || (suspicion == Suspicion::high && login != "git")
             ? std::optional(Sighting{login, "a login in a URL"})
             : std::nullopt;
}

/// `address` is a URL's host and path.
std::optional<Sighting> token_in_path(std::string_view address, Suspicion suspicion) {
  const std::vector<std::string_view> parts = split(address, "/");
  bool is_webhook = !parts.empty() && (parts[0].starts_with("hooks.") || parts[0] == "api.telegram.org");
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const std::string_view before = parts[i - 1];
    const std::string_view rest = address.substr(parts[i].data() - address.data());
    is_webhook = is_webhook || (i > 1 && (contains(before, "webhook") || before == "hooks"));
    if (is_webhook && looks_random(parts[i]) && !contains(parts[i], ".")) {
      return Sighting{rest, "a webhook's URL"};
    }
    // conda's servers and several package hosts take a token as a folder of the path.
    const bool is_announced =
        before == "t" || before == "priv" || before.ends_with(".fury.io") || before.ends_with(".cloudsmith.io");
    const bool is_opaque = std::ranges::all_of(parts[i], is_alphanumeric_byte) && to_lower(parts[i]) != parts[i];
    const bool is_random = looks_random(parts[i]);
    const bool is_suspect = suspicion == Suspicion::high && (before == "t" || (is_opaque && is_random));
    if (i + 1 < parts.size() && (is_suspect || (is_announced && is_random))) {
      return Sighting{parts[i], "a token in a URL"};
    }
  }
  return std::nullopt;
}

class CredentialSearch {
 public:
  CredentialSearch(std::string_view text, Suspicion suspicion) : text_(text), suspicion_(suspicion) {}

  std::vector<FoundCredential> run() && {
    // No credential fits between two control bytes this close, which makes short work of zeros.
    constexpr std::size_t stride = 8;
    const ByteTraits* const traits = byte_traits.data();
    const auto* const bytes = reinterpret_cast<const unsigned char*>(text_.data());
    const std::size_t size = text_.size();
    for (std::size_t at = 0; at < size;) {
      if (!traits[bytes[at]].is_in_word) {
        at += traits[bytes[at]].is_control && at + stride < size && traits[bytes[at + stride]].is_control ? stride : 1;
        continue;
      }
      const std::size_t start = at;
      while (at < size && traits[bytes[at]].is_in_word) {
        ++at;
      }
      if (at - start < 2 && bytes[start] != '1') {
        continue;
      }
      // Most words are passed over here, by the bytes at their two ends. A long one may end in `-----BEGIN`.
      const ByteTraits& first = traits[bytes[start]];
      const bool may_be_token =
          (at - start >= shortest_word_with_token &&
           text_.substr(start, at - start).find('-') != std::string_view::npos) ||
          bytes[start] == '-' ||
          (start + 1 < size && (first.shapes_as_first & traits[bytes[start + 1]].shapes_as_second) != 0) ||
          (start > 0 && at - start > 3 && traits[bytes[start - 1]].may_begin_escape);
      const bool may_be_name =
          at + 1 < size &&
          (traits[bytes[at]].may_follow_name
               ? bytes[at] != ' ' || first.may_begin_command_word || traits[bytes[at + 1]].may_begin_separator ||
                     at - start >= 10 || traits[bytes[at - 1]].may_end_variable
               : traits[bytes[at]].may_end_item && traits[bytes[at - 1]].may_end_variable);
      if (may_be_token || may_be_name) {
        look_at_word(start, at);
        at = std::max(at, covered_);
      }
    }
    return std::move(found_);
  }

 private:
  void look_at_word(std::size_t start, std::size_t end) {
    const std::string_view before = text_.substr(0, start);
    const std::string_view word = text_.substr(start, end - start);
    const std::string_view after = text_.substr(end);
    if (before.ends_with("sha256=")) {
      return;  // Among the many hashes of a RECORD, one may well begin as a token does.
    }
    const std::size_t escape = start > 0 ? std::min(escape_length(before.back(), word), word.size()) : 0;
    if (note(token_at(text_.substr(start))) || (escape > 0 && note(token_at(text_.substr(start + escape)))) ||
        note(token_after_hyphen(word, text_.substr(start))) || suspicion_ == Suspicion::low || after.empty()) {
      return;
    }
    if (word.ends_with("-----BEGIN")) {
      note(private_key_at(text_.substr(end - std::string_view("-----BEGIN").size())));
    } else if (after.starts_with("://")) {
      look_at_url(after.substr(3, judged_length));
    } else if (traits_of(after.front()).may_follow_name || traits_of(after.front()).may_end_item) {
      note(credential_after_name(before, word.substr(before.ends_with('\\') ? 1 : 0), after, suspicion_));
    }
  }

  /// The names and values of a query are assignments like any other.
  void look_at_url(std::string_view rest) {
    const std::string_view url = take_while(rest, is_in_bare_value);
    const std::string_view authority = url.substr(0, url.find_first_of("/?"));
    note(login_in(authority, suspicion_));
    const std::string_view address = url.substr(authority.rfind('@') + 1);
    if (!authority.empty()) {
      note(token_in_path(address.substr(0, address.find_first_of("?#)")), suspicion_));
    }
  }

  bool note(const std::optional<Sighting>& sighting) {
    if (!sighting) {
      return false;
    }
    const auto start = static_cast<std::size_t>(sighting->value.data() - text_.data());
    std::string_view rest = text_.substr(start + sighting->value.size());
    // A long value was judged by its beginning, and goes on beyond that.
    const std::size_t more = sighting->value.size() > judged_length / 2 ? take_while(rest, is_in_bare_value).size() : 0;
    if (start >= covered_) {
      found_.push_back({start, sighting->value.size() + more, sighting->kind});
      covered_ = start + found_.back().size;
    }
    return true;
  }

  std::string_view text_;
  Suspicion suspicion_;
  std::vector<FoundCredential> found_;
  std::size_t covered_ = 0;  ///< Where the last of them ends.
};

}  // namespace

std::vector<FoundCredential> find_credentials(std::string_view text, Suspicion suspicion) {
  return CredentialSearch(text, suspicion).run();
}

std::string without_credentials(std::string_view text, Suspicion suspicion) {
  std::string masked;
  std::size_t done = 0;
  for (const FoundCredential& found : find_credentials(text, suspicion)) {
    masked.append(text.substr(done, found.start - done)).append("****");
    done = found.start + found.size;
  }
  return masked.append(text.substr(done));
}

}  // namespace cswbuild::inline support
