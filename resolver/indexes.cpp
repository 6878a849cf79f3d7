#include "resolver/indexes.h"

#include <fmt/core.h>

#include <algorithm>

#include "resolver/folder.h"
#include "resolver/netrc.h"
#include "resolver/pip_default.h"
#include "resolver/pip_settings.h"
#include "support/text.h"

namespace cswbuild::resolver {
namespace {

Url parse_index_url(const std::string& text, std::string_view setting) {
  try {
    return !contains(text, "://") && is_folder(text) ? Url::from_path(fs::absolute(text)) : Url::parse(text);
  } catch (const Error& error) {
    throw Error(Failure::usage, fmt::format("`{}`: {}", setting, error.what()),
                "give a URL such as `https://index.example/simple`, or a folder");
  }
}

Finding pip_settings_unusable(std::string_view cause) {
  return {.code = "pip-settings",
          .message = fmt::format("cannot follow pip's settings: {}", cause),
          .hint = "`pip config debug` shows where they come from; `--index-url` sets them aside"};
}

/// Gathers indexes in order, each once, with what pip's settings and netrc say about connecting to it.
class IndexList {
 public:
  explicit IndexList(const PipSettings& pip) : pip_(pip), netrc_(read_netrc()) {}

  void add(Url url, Index::Layout layout = Index::Layout::simple) {
    if (layout == Index::Layout::simple && !url.path.ends_with('/')) {
      url.path += '/';
    }
    if (url.scheme != "file") {
      add_login(url);
    }
    const auto same = [&](const Index& other) {
      return other.url.text() == url.text() && other.url.credentials == url.credentials && other.layout == layout;
    };
    if (std::ranges::none_of(choice_.indexes, same)) {
      choice_.indexes.push_back({.url = url, .layout = layout, .http = http_options(url)});
    }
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
      add(Url::from_path(fs::absolute(text)), Index::Layout::links);
    }
  }

  void warn(Finding finding) { choice_.findings.push_back(std::move(finding)); }
  IndexChoice finish() { return std::move(choice_); }

 private:
  void add_login(Url& url) const {
    const auto login = find_netrc_login(netrc_, url.host);
    const auto& own = url.credentials;
    if (login && (!own || (own->password.empty() && own->username == login->username))) {
      url.credentials = login;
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
  std::string netrc_;
  IndexChoice choice_;
};

}  // namespace

IndexChoice choose_indexes(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                           const ResolveOptions& options, Memo& memo) {
  PipSettings pip;
  std::optional<Finding> unreadable;
  try {
    pip = read_pip_settings(pip_config_files(environment.root));
  } catch (const Error& error) {
    pip.no_index = true;  // The file may name a private index, so the default one must not learn the names.
    unreadable = pip_settings_unusable(error.what());
  }
  IndexList list(pip);
  if (!options.index_url) {
    std::ranges::for_each(pip.find_links, [&](const std::string& text) { list.add_find_links(text); });
  }
  for (const std::string& text : options.extra_index_urls) {
    list.add(parse_index_url(text, "--extra-index-url"));
  }
  if (options.index_url) {
    list.add(parse_index_url(*options.index_url, "--index-url"));
  } else if (unreadable) {
    list.warn(*unreadable);
  } else if (!pip.no_index) {
    for (const std::string& text : pip.extra_index_urls) {
      list.add_from_pip(text, "extra-index-url");
    }
    if (const auto main = pip.index_url ? pip.index_url : pip_default_index(environment, interpreter, memo)) {
      list.add_from_pip(*main, "index-url");
    } else {
      list.warn({.code = "no-default-index",
                 .message = "no package index is set, and there is no pip to take the default from",
                 .hint = "name one with `--index-url`, or pass `--offline`"});
    }
  }
  return list.finish();
}

}  // namespace cswbuild::resolver
