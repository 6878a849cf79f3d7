#include "pipeline/site_check.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/base.h"
#include "base/image/inspect.h"
#include "export/sif/base.h"
#include "registry/open.h"
#include "registry/remote/endpoint.h"
#include "resolver/indexes.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using Trials = std::vector<Trial>;

Trial failed_trial(std::string name, const Error& error) {
  return {std::move(name), Trial::Result::failed, error.what(), error.hint()};
}

Trial skipped_trial(std::string name, std::string reason) {
  return {std::move(name), Trial::Result::skipped, std::move(reason)};
}

/// `action` returns what it found, or throws.
Trial trial_of(const std::string& name, const std::function<std::string()>& action) {
  try {
    return {name, Trial::Result::ok, action()};
  } catch (const Error& error) {
    return failed_trial(name, error);
  }
}

Trials try_cluster_files(const Findings& findings) {
  Trials trials;
  for (const Finding& finding : findings) {
    if (finding.code == Code::cluster_file) {
      trials.push_back({"cluster", Trial::Result::failed, finding.message, finding.hint});
    }
  }
  return trials;
}

Trials without_registry(Trial first) {
  return {std::move(first), skipped_trial("login", "it needs the registry"),
          skipped_trial("push", "it needs the registry")};
}

/// Throws unless the registry answers.
Trials try_pushing_to(const Endpoint& target) {
  const registry::Location& location = target.location;
  const Trial answers{"registry", Trial::Result::ok, fmt::format("`{}` answers", location.host)};
  const Trial login = trial_of("login", [&] {
    const auto found = registry::login_for(location, target.options);
    return found ? "the registry did not refuse " + found->source : "there is none, and the registry did not insist";
  });
  registry::Endpoint endpoint;
  try {
    endpoint = registry::connect_to_registry(location, target.options);
  } catch (const Error& error) {
    if (error.code() != Code::unauthorized && (login.result == Trial::Result::ok || error.unanswered() != nullptr)) {
      throw;
    }
    return {answers, failed_trial("login", error), skipped_trial("push", "it needs the login")};
  }
  return {answers, login, trial_of("push", [&] {
            const bool cancelled = registry::try_upload(endpoint, location);
            return fmt::format("an upload to `{}` was opened, and {}", location.repository,
                               cancelled ? "cancelled" : "left empty to expire");
          })};
}

Trials try_registry(const SiteRequest& site) {
  if (!site.registry) {
    return without_registry(site.output
                                ? skipped_trial("registry", "`output` is set in its place")
                                : Trial{"registry", Trial::Result::failed, "neither `registry` nor `output` is set",
                                        "write `registry: HOST/REPO` or `output: dir:DIR` in the site's file"});
  }
  try {
    return try_pushing_to(site.registry->get());
  } catch (const Error& error) {
    return without_registry(failed_trial("registry", error));
  }
}

std::string try_writing_in(const fs::path& folder) {
  if (contains(folder.native(), "$USER") || contains(folder.native(), "${USER}")) {
    throw Error(Failure::usage,
                fmt::format("`{}` is one folder for everyone: no variable is expanded", folder.native()),
                "write `{user}` for the login name");
  }
  return fmt::format("`{}` can be written", check_writable(fs::absolute(folder)).native());
}

std::string try_output(const registry::Location& output) {
  const fs::path path = fs::absolute(output.path);
  return try_writing_in(output.is_archive() || output.kind == registry::Location::Kind::sif ? path.parent_path()
                                                                                            : path);
}

/// The venv that the settings name. Its members are empty if they name none.
struct TrialVenv {
  bool exists = false;
  scanner::Environment environment;
  scanner::Interpreter interpreter;
};

std::string try_venv(const VenvRequest& request, Memo& memo, TrialVenv& venv) {
  scanner::Environment environment = scanner::scan(request.path, memo, request.jobs);
  scanner::Interpreter interpreter = scanner::probe_interpreter(environment, memo);
  venv = {true, std::move(environment), std::move(interpreter)};
  return fmt::format("`{}` has Python {}", request.path.native(), venv.environment.python.text());
}

/// The base's name and its facts.
std::pair<std::string, base::BaseFacts> read_trial_base(const Endpoint& base, const pyspec::Target& venv,
                                                        Cache& cache) {
  if (const fs::path& file = base.location.path; base.location.kind == registry::Location::Kind::sif) {
    return {file.native(), exports::read_sif_base(file, venv, cache).facts};
  }
  const registry::Platform platform = registry::Platform::of_this_machine();
  const registry::Image image = registry::read_image(base.location, base.options, platform);
  const std::string name = base.location.text();
  if (image.config.platform.architecture != platform.architecture) {
    throw Error(Failure::checks, fmt::format("`{}` is for `{}`", name, image.config.platform.architecture),
                fmt::format("choose a base for `{}`", platform.architecture));
  }
  return {name, base::inspect_base(image, venv.python, cache).facts};
}

std::string try_base(const Endpoint& base, const TrialVenv& venv, Cache& cache) {
  const pyspec::MinorVersion wanted = venv.interpreter.target.python;
  const auto [name, facts] = read_trial_base(base, venv.interpreter.target, cache);
  if (facts.python) {
    return fmt::format("`{}` has the venv's Python, {}", name, wanted.text());
  }
  std::set<std::string> versions;
  for (const auto& [executable, version] : facts.other_pythons) {
    versions.insert(version.text());
  }
  const std::string found =
      fmt::format("`{}` has {}", name,
                  versions.empty() ? "no Python" : "Python " + quoted_list({versions.begin(), versions.end()}));
  if (venv.exists || versions.empty()) {
    throw Error(Failure::checks, venv.exists ? fmt::format("{}, and the venv {}", found, wanted.text()) : found,
                "choose a base with the Python version of your users' venvs");
  }
  return found;
}

std::string try_folder(const fs::path& folder) {
  if (::access(folder.c_str(), R_OK) != 0) {
    throw Error::system("read", folder, errno);
  }
  return fmt::format("`{}` can be read", folder.native());
}

/// It asks for pip's page, which gives away no name of the venv's, and then for the index's own.
std::string try_index(const resolver::Index& index) {
  if (index.url.scheme == "file") {
    return try_folder(held(index.url.local_path()));
  }
  const Transport transport = resolver::connect_to(index);
  Url page = index.url;
  page.path += index.layout == resolver::Index::Layout::simple ? "pip/" : "";
  int status = transport({.url = page}).status;
  if (status == 403 || status == 404) {
    status = transport({.url = index.url}).status;
  }
  if (status != 200) {
    throw Error(Failure::unfinished, fmt::format("`{}` answered with status {}", index.url.shown(), status),
                status == 401 || status == 403 ? "check the login, in the index's URL or in `~/.netrc`"
                                               : "check the URL: most end in `/simple`");
  }
  return fmt::format("`{}` answers", index.url.shown());
}

Trials try_indexes(const resolver::ResolveOptions& options, const TrialVenv& venv, Memo& memo) {
  if (options.offline) {
    return {skipped_trial("index", "`offline` is set")};
  }
  Trials trials;
  try {
    const auto choice = resolver::choose_indexes(
        venv.environment, venv.interpreter,
        {.index_url = options.index_url, .extra_index_urls = options.extra_index_urls, .timeout = options.timeout},
        memo);
    for (const Finding& finding : choice.findings) {
      trials.push_back({"index", Trial::Result::failed, finding.message, finding.hint});
    }
    for (const resolver::Index& index : choice.indexes) {
      trials.push_back(trial_of("index", [&] { return try_index(index); }));
    }
  } catch (const Error& error) {
    trials.push_back(failed_trial("index", error));
  }
  return trials.empty() ? Trials{skipped_trial("index", "pip is set to use none")} : trials;
}

}  // namespace

std::vector<Trial> try_site(const SiteRequest& site) {
  Trials trials = try_cluster_files(site.cluster_files);
  append(trials, try_registry(site));
  if (site.output) {
    trials.push_back(trial_of("output", [&] { return try_output(site.output->get()); }));
  }
  if (site.cache_folder) {
    trials.push_back(trial_of("cache-dir", [&] { return try_writing_in(site.cache_folder->get()); }));
  }

  Cache cache(std::nullopt);
  Memo memo(cache, "trials");
  TrialVenv venv;
  venv.environment.root = venv.interpreter.prefix = cache.root();  // An empty path would be the current folder.
  if (site.venv) {
    trials.push_back(trial_of("venv", [&] { return try_venv(site.venv->get(), memo, venv); }));
  }
  trials.push_back(!site.base ? skipped_trial("base", "it is `host`, so each build makes a base from its venv's Python")
                              : trial_of("base", [&] { return try_base(site.base->get(), venv, cache); }));
  append(trials, try_indexes(site.resolve, venv, memo));
  if (const auto& folder = site.resolve.wheel_cache) {
    trials.push_back(trial_of("wheel-cache", [&] { return try_folder(*folder / ""); }));
  }
  return trials;
}

}  // namespace cswbuild::pipeline
