#include "pipeline/session.h"

#include <fmt/core.h>

#include <set>

#include "support/cache/cache_size.h"
#include "support/credentials/credentials.h"
#include "support/lookup.h"

namespace cswbuild::pipeline {
namespace {

Cache open_cache(const VenvRequest& request, Observer& observer) {
  observer.begin("opening the cache");
  return Cache(request.cache_folder);
}

/// Of many runs on one venv the first does the work. The others then find it done, and go on side by side.
FileLock wait_for_turn(const VenvRequest& request, const Cache& cache, Observer& observer) {
  const auto announce = [&] {
    observer.say(
        fmt::format("another cswbuild is at work on `{}`: waiting to reuse its work", request.real_path.native()));
    observer.begin("waiting for another cswbuild");
  };
  return FileLock(cache.root() / fmt::format(".{}.lock", Fingerprint::of(request.real_path.native()).hex()),
                  std::chrono::minutes(10), FileLock::Wait::one_turn, announce);
}

Package as_scanned(const scanner::Distribution& distribution, const scanner::Environment& environment) {
  Package package{.name = distribution.name,
                  .version = distribution.metadata.version,
                  .place = distribution.place,
                  .files = distribution.files.size()};
  if (distribution.conda) {
    package.origin = resolver::Origin::conda;
  } else if (distribution.direct_url) {
    package.origin = distribution.editable() ? resolver::Origin::editable : resolver::Origin::url;
    package.url = distribution.direct_url->url;
  }
  for (const scanner::OwnedFile& file : distribution.files) {
    package.size += environment.files[file.index].stat.size;
  }
  return package;
}

/// What `--verify` found in the venv's copy of a package does not ship if its wheel does.
std::vector<std::string> edits_of(const Package& package, const Survey& survey) {
  std::set<std::string> paths;
  for (const auto* edits : {&survey.edits, package.from_wheel && survey.edits ? nullptr : &survey.hidden_edits}) {
    if (const auto* own = edits != nullptr && *edits ? value_at(**edits, package.name) : nullptr) {
      paths.insert(own->begin(), own->end());
    }
  }
  return {paths.begin(), paths.end()};
}

}  // namespace

std::optional<std::vector<Package>> Survey::packages() const {
  if (!venv) {
    return std::nullopt;
  }
  std::vector<Package> all;
  for (const scanner::Distribution& distribution : venv->environment.distributions) {
    Package& package = all.emplace_back(as_scanned(distribution, venv->environment));
    package.from_wheel = std::ranges::binary_search(from_wheels, package.name);
    if (const auto* found = origins ? value_at(origins->packages, package.name) : nullptr) {
      package.origin = found->origin;
      package.published =
          found->files.empty() ? std::nullopt : std::optional(Release{found->yanked, found->wheel_fits});
    }
    if (edits || hidden_edits) {
      package.modified = edits_of(package, *this);
    }
  }
  return all;
}

Session::Session(const VenvRequest& request, Observer& its_observer)
    : request_(request),
      cache_(open_cache(request, its_observer)),
      turn_(wait_for_turn(request, cache_, its_observer)),
      memo_(cache_, request.real_path.native()),
      observer(its_observer),
      workspace{cache_, memo_, observer.progress, request.jobs, request.cache_limit},
      logbook(request.history_folder, findings) {}

Session::~Session() {
  try {
    await_origins();
    observer.begin("saving the cache");
    if (request_.cache_folder && (memo_.save() || observer.progress.bytes_packed > 0)) {
      shrink_cache(cache_.root(), request_.cache_limit);
    }
    append(findings, cache_.take_findings());
  } catch (const std::exception& error) {
    findings.push_back({.code = Code::cache_unusable,
                        .message = fmt::format("what this run learnt is not kept: {}", error.what()),
                        .hint = "the next run will only take longer"});
  }
  for (Finding& finding : findings) {  // A traceback, say, shows the user's code and its values.
    for (std::string* text : {&finding.message, &finding.hint, &finding.details}) {
      *text = without_credentials(*text, Suspicion::usual);
    }
  }
  observer.learn({std::move(findings), survey.packages()});
}

/// The image does not depend on the answer, so no failure here may stop a build that does not ask for that.
void Session::start_finding_origins(const resolver::ResolveOptions& options, const scanner::Interpreter& interpreter,
                                    const pyspec::Target& base) {
  find_origins_ = [=, this](bool answers_needed) -> resolver::Resolution {
    resolver::ResolveOptions asking = options;
    asking.answers_needed = answers_needed;
    const auto start = std::chrono::steady_clock::now();
    try {
      auto resolution = resolver::resolve(survey.venv.value().environment, interpreter, base, asking, cache_, memo_);
      observer.took("finding origins", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      return resolution;
    } catch (const std::exception& error) {
      if (options.require_published) {
        throw;
      }
      const auto* known = dynamic_cast<const Error*>(&error);
      return {.findings = {{.code = Code::origins_unchecked,
                            .message = fmt::format("no package's origin was checked: {}", error.what()),
                            .hint = known != nullptr ? known->hint() : "try again"}}};
    }
  };
  origins_ = std::async(std::launch::async | std::launch::deferred, find_origins_, options.answers_needed);
}

void Session::await_origins() {
  if (origins_.valid()) {
    observer.begin("waiting for the index");
    append(findings, survey.origins.emplace(origins_.get()).findings);
  }
}

void Session::insist_on_origins() {
  if (origins_.valid()) {
    observer.begin("waiting for the index");
    resolver::Resolution first = origins_.get();
    append(findings, survey.origins.emplace(first.hurried ? find_origins_(true) : std::move(first)).findings);
  }
}

void Session::add_edits(scanner::Edits edits) {
  append(findings, scanner::describe_edits(survey.edits.emplace(std::move(edits))));
}

std::size_t apply_allowances(const std::vector<Allowance>& allowed, Findings& findings) {
  for (Finding& finding : findings) {
    const auto is_for_it = [&](const Allowance& allowance) {
      return allowance.code == finding.code && (allowance.package.empty() || allowance.package == finding.package);
    };
    if (finding.level == Level::error && std::ranges::any_of(allowed, is_for_it)) {
      finding.level = Level::warning;
    }
  }
  return std::ranges::count(findings, Level::error, &Finding::level);
}

}  // namespace cswbuild::pipeline
