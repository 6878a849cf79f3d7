#include "resolver/indexes.h"

#include <fmt/core.h>

#include <algorithm>

#include "resolver/settings/netrc.h"
#include "resolver/settings/pip.h"
#include "resolver/settings/pip_default.h"
#include "resolver/settings/uv.h"
#include "resolver/settings/uv_logins.h"
#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

Url parse_index_url(const std::string& text, std::string_view setting) {
  try {
    return !contains(text, "://") && is_folder(text) ? Url::from_path(text) : Url::parse(text);
  } catch (const Error& error) {
    throw Error(Failure::usage, fmt::format("`{}`: {}", setting, error.what()),
                "give a URL such as `https://index.example/simple`, or a folder");
  }
}

Finding pip_settings_unusable(std::string_view cause) {
  return {.code = Code::pip_settings,
          .message = fmt::format("cannot follow pip's settings: {}", cause),
          .hint = "`pip config debug` shows where they come from; `--index-url` sets them aside"};
}

Finding uv_settings_unusable(std::string_view cause) {
  return {.code = Code::uv_settings,
          .message = fmt::format("cannot follow uv's settings: {}", cause),
          .hint = "correct them, or set them aside with `--index-url`"};
}

/// What the installers of a venv are set up to do.
struct InstallerSettings {
  PipSettings pip;
  UvSettings uv;
  Findings unreadable;
};

InstallerSettings read_installer_settings(const scanner::Environment& environment) {
  InstallerSettings settings;
  try {
    settings.pip = read_pip_settings(pip_config_files(environment.root));
  } catch (const Error& error) {
    settings.unreadable.push_back(pip_settings_unusable(error.what()));
  }
  try {
    if (std::ranges::count(environment.distributions, "uv", &scanner::Distribution::installer) > 0) {
      settings.uv = read_uv_settings(environment.root);
    }
  } catch (const Error& error) {
    settings.unreadable.push_back(uv_settings_unusable(error.what()));
  }
  for (const std::string& host : settings.uv.insecure_hosts) {
    const auto url = split_once(host, "://");
    settings.pip.trusted_hosts.emplace_back(trim(url ? url->second : std::string_view(host), "/"));
  }
  return settings;
}

/// Gathers indexes in order, each once, with what pip's settings and netrc say about connecting to it.
class IndexList {
 public:
  IndexList(const InstallerSettings& settings, std::optional<std::chrono::milliseconds> timeout)
      : pip_(settings.pip), uv_(settings.uv), timeout_(timeout), netrc_(read_netrc()) {
    for (const auto& weaker : {pip_.timeout, uv_.timeout}) {
      timeout_ = timeout_ ? timeout_ : weaker;
    }
  }

  void add(Url url, Index::Layout layout = Index::Layout::simple) {
    insert({.url = std::move(url), .layout = layout}, true);
  }

  /// Throws for a malformed URL.
  void add_from_uv(const UvIndex& index, bool offline) {
    Url url = contains(index.url, "://") ? parse_index_url(index.url, "index") : Url::from_path(index.url);
    if (index.login) {
      url.credentials = index.login;
    }
    if (offline && url.scheme != "file") {
      warn(uv_settings_unusable(fmt::format("uv is set to be offline, so `{}` is not asked", url.shown())));
      return;
    }
    insert({.url = std::move(url),
            .layout = index.is_flat ? Index::Layout::links : Index::Layout::simple,
            .pinned = index.pinned,
            .only_pinned = index.is_explicit,
            .absent_statuses = index.ignored_statuses,
            .denial_ends_search = true},
           index.may_log_in);
  }

  void add_from_pip(const std::string& text, std::string_view setting, Index::Layout layout = Index::Layout::simple) {
    try {
      const Url url = parse_index_url(text, setting);
      if (url.scheme == "http" && !url.is_loopback() && !is_trusted(url)) {
        warn(pip_settings_unusable(
            fmt::format("`{}` is plain HTTP and no `trusted-host`, so pip ignores it", url.shown())));
      } else {
        add(url, layout);
      }
    } catch (const Error& error) {
      warn(pip_settings_unusable(error.what()));
    }
  }

  void add_find_links(const std::string& text) {
    if (contains(text, "://") || text.starts_with("file:")) {
      add_from_pip(text, "find-links", Index::Layout::links);
    } else if (stat_path(text)) {  // pip, too, passes over a path that is not there.
      add(Url::from_path(text), Index::Layout::links);
    }
  }

  void warn(Finding finding) { choice_.findings.push_back(std::move(finding)); }
  IndexChoice finish() { return std::move(choice_); }

 private:
  void insert(Index index, bool may_log_in) {
    Url& url = index.url;
    if (index.layout == Index::Layout::simple && !url.path.ends_with('/')) {
      url.path += '/';
    }
    if (url.scheme != "file" && may_log_in) {
      add_login(url);
    }
    const auto same = [&](const Index& other) {
      return other.url.text() == url.text() && other.url.credentials == url.credentials && other.layout == index.layout;
    };
    if (const auto known = std::ranges::find_if(choice_.indexes, same); known != choice_.indexes.end()) {
      known->pinned.merge(index.pinned);
      known->only_pinned = known->only_pinned && index.only_pinned;
      return;
    }
    index.http = http_options(url);
    if (timeout_) {
      index.timeout = index.http.connect_timeout = index.http.stall_timeout = *timeout_;
    }
    choice_.indexes.push_back(std::move(index));
  }

  void add_login(Url& url) const {
    for (const auto& login : {find_netrc_login(netrc_, url.host), find_uv_login(uv_.logins, url)}) {
      const auto& own = url.credentials;
      if (login && (!own || (own->password.empty() && own->username == login->username))) {
        url.credentials = login;
      }
    }
  }

  [[nodiscard]] bool is_trusted(const Url& url) const {
    const std::string origin = url.origin();
    return std::ranges::any_of(pip_.trusted_hosts, [&](const std::string& trusted) {
      return to_lower(trusted) == url.host || origin.ends_with("://" + to_lower(trusted));
    });
  }

  [[nodiscard]] HttpOptions http_options(const Url& url) const {
    HttpOptions http{.client_certificate = pip_.client_cert, .verify_tls = !is_trusted(url), .proxy = pip_.proxy};
    if (pip_.cert && url.scheme == "https") {
      http.extra_roots.push_back(*pip_.cert);
    }
    return http;
  }

  const PipSettings& pip_;
  const UvSettings& uv_;
  std::optional<std::chrono::milliseconds> timeout_;
  std::string netrc_;
  IndexChoice choice_;
};

/// Every extra index comes before any main one. Throws for a malformed URL of uv's.
void add_configured_indexes(const InstallerSettings& settings, IndexList& list) {
  const auto& [pip, uv, unreadable] = settings;
  const auto uv_main = std::ranges::find(uv.indexes, true, &UvIndex::is_default);
  for (const UvIndex& index : uv.indexes) {
    const bool is_main = uv_main != uv.indexes.end() && &index == &*uv_main;
    if (!uv.no_index && !is_main) {
      UvIndex extra = index;
      extra.is_explicit = index.is_explicit || index.is_default;  // A weaker default serves only its pins.
      list.add_from_uv(extra, uv.offline);
    }
  }
  for (const std::string& text : pip.no_index ? std::vector<std::string>() : pip.extra_index_urls) {
    list.add_from_pip(text, "extra-index-url");
  }
  if (!uv.no_index && uv_main != uv.indexes.end()) {
    list.add_from_uv(*uv_main, uv.offline);
  }
  if (!pip.no_index && pip.index_url) {
    list.add_from_pip(*pip.index_url, "index-url");
  }
}

/// If either installer is kept from the public index, so are the names.
bool uses_the_default_index(const InstallerSettings& settings) {
  const auto& [pip, uv, unreadable] = settings;
  return !pip.no_index && !pip.index_url && !uv.no_index && !uv.offline &&
         std::ranges::none_of(uv.indexes, &UvIndex::is_default);
}

}  // namespace

Transport connect_to(const Index& index, const Connect& connect) {
  return [transport = connect(index.http)](const HttpRequest& request) {
    try {
      return transport(request);
    } catch (const Error& error) {
      using enum Unanswered::Tls;
      const Unanswered::Tls fault = error.unanswered() != nullptr ? error.unanswered()->tls : sound;
      if (fault == sound || fault == absent || fault == other) {
        throw;
      }
      throw Error(error.what(),
                  "name a private certificate authority in pip's `cert` setting, or in `REQUESTS_CA_BUNDLE` if that is "
                  "set: `ca-cert` is only for registries",
                  *error.unanswered());
    }
  };
}

IndexChoice choose_indexes(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                           const ResolveOptions& options, Memo& memo) {
  const InstallerSettings settings = read_installer_settings(environment);
  IndexList list(settings, options.timeout);
  std::ranges::for_each(options.find_links, [&](const std::string& text) { list.add_find_links(text); });
  if (!options.index_url) {
    std::ranges::for_each(settings.pip.find_links, [&](const std::string& text) { list.add_find_links(text); });
  }
  for (const std::string& text : options.extra_index_urls) {
    list.add(parse_index_url(text, "--extra-index-url"));
  }
  if (options.index_url) {
    list.add(parse_index_url(*options.index_url, "--index-url"));
    return list.finish();
  }
  if (options.no_index) {
    return list.finish();
  }
  // What cannot be read may name a private index, so no later one may learn the names.
  if (!settings.unreadable.empty()) {
    std::ranges::for_each(settings.unreadable, [&](const Finding& finding) { list.warn(finding); });
    return list.finish();
  }
  try {
    for (const std::string& place : settings.uv.find_links) {
      list.add_from_uv({.url = place, .is_flat = true}, settings.uv.offline);
    }
    add_configured_indexes(settings, list);
  } catch (const Error& error) {
    list.warn(uv_settings_unusable(error.what()));
    return list.finish();
  }
  if (uses_the_default_index(settings)) {
    if (const auto main = pip_default_index(environment, interpreter, memo)) {
      list.add_from_pip(*main, "index-url");
    } else {
      list.warn({.code = Code::no_default_index,
                 .message = "no package index is set, and there is no pip to take the default from",
                 .hint = "name one with `--index-url`, or pass `--offline`"});
    }
  }
  return list.finish();
}

}  // namespace cswbuild::resolver
