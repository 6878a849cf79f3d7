#pragma once

#include <list>
#include <mutex>

#include "resolver/resolution.h"
#include "scratch.h"

namespace cswbuild::resolver {

/// A user with no pip settings, a venv, and a network that is a table of pages.
class ResolverSite : public testing::Test {
 protected:
  struct Page {
    int status = 200;  ///< 0 for no answer.
    std::string body;
    std::string type = "text/html";
  };

  ResolverSite() {
    for (const char* name : {"PIP_INDEX_URL", "PIP_PYPI_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX",
                             "PIP_CERT", "PIP_CLIENT_CERT", "PIP_PROXY", "PIP_TRUSTED_HOST", "NETRC", "XDG_CONFIG_HOME",
                             "XDG_CONFIG_DIRS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
      variables_.emplace_back(name, std::nullopt);
    }
    set("PIP_CONFIG_FILE", "/dev/null");
    set("HOME", scratch / "home");
    set("PATH", scratch / "bin");
  }

  ~ResolverSite() override {
    while (!variables_.empty()) {
      variables_.pop_back();
    }
  }

  void set(const std::string& name, const std::string& value) { variables_.emplace_back(name, value); }

  scanner::Distribution& install(const std::string& name, const std::string& version = "1.0") {
    return environment.distributions.emplace_back(
        scanner::Distribution{.name = name, .metadata = {.name = name, .version = version}});
  }

  void publish(const std::string& page, const std::string& file) { pages[page].body += "<a href='" + file + "'>x</a>"; }

  /// Resolves, and returns the origins in the order of the names: "index local".
  std::string origins() {
    requests.clear();
    connections.clear();
    resolution = resolve(environment, interpreter, target, options, cache, memo, [this](const HttpOptions& http) {
      connections.push_back(http);
      return [this](const HttpRequest& request) { return serve(request); };
    });
    std::string text;
    for (const auto& [name, provenance] : resolution.packages) {
      text.append(text.empty() ? "" : " ").append(origin_name(provenance.origin));
    }
    return text;
  }

  /// The one finding, as "code: message".
  [[nodiscard]] std::string only_finding() const {
    EXPECT_EQ(resolution.findings.size(), 1U);
    return facts_of(resolution.findings.at(0).code).name + ": " + resolution.findings.at(0).message;
  }

  Scratch scratch;
  Cache cache{scratch / "cache"};
  Memo memo;
  scanner::Environment environment{.root = scratch / "venv", .site_folders = {"site"}};
  scanner::Interpreter interpreter{.prefix = scratch / "python", .stdlib = scratch / "python/lib"};
  pyspec::Target target{.python = {3, 11}, .machine = "x86_64", .glibc = pyspec::MinorVersion{2, 28}};
  ResolveOptions options;
  Resolution resolution;

  std::map<std::string, Page> pages;
  Page other_pages{.status = 404};
  std::multimap<std::string, std::optional<Credentials>> requests;
  std::vector<HttpOptions> connections;

 private:
  HttpResponse serve(const HttpRequest& request) {
    const std::scoped_lock lock(mutex_);
    requests.emplace(request.url.text(), request.url.credentials);
    const Page& page = pages.contains(request.url.text()) ? pages[request.url.text()] : other_pages;
    if (page.status == 0) {
      throw Error(Failure::unfinished, "connection refused", {}, Code::network);
    }
    return {page.status, request.url, {{"content-type", page.type}}, open_bytes(page.body)};
  }

  std::list<ScopedVariable> variables_;
  std::mutex mutex_;
};

}  // namespace cswbuild::resolver
