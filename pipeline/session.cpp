#include "pipeline/session.h"

#include <fmt/core.h>

#include <set>

#include "support/cache/cache_size.h"
#include "support/credentials/credentials.h"
#include "support/fs/path.h"
#include "support/lookup.h"

namespace cswbuild::pipeline {
namespace {

Cache open_cache(const VenvRequest& request, Observer& observer) {
  observer.begin("opening the cache");
  return Cache(request.cache_folder);
}

/// If many runs start on one venv, the others wait for the first. They then find its work in the cache.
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

/// A package that ships from a wheel has none of the edits that `--verify` found in the venv.
std::vector<std::string> edits_of(const Package& package, const PackageFacts& facts) {
  std::set<std::string> paths;
  for (const auto* edits : {&facts.edits, package.from_wheel && facts.edits ? nullptr : &facts.hidden_edits}) {
    if (const auto* own = edits != nullptr && *edits ? value_at(**edits, package.name) : nullptr) {
      paths.insert(own->begin(), own->end());
    }
  }
  return {paths.begin(), paths.end()};
}

/// The memo has them, since they are how the edits were found.
std::string hashes_of_edits(const std::string& name, const scanner::Edits& edits,
                            const scanner::Environment& environment, Memo& memo) {
  std::string hashes;
  const auto package = std::ranges::find(environment.distributions, name, &scanner::Distribution::name);
  for (const std::string& row :
       package != environment.distributions.end() ? edits.at(name) : std::vector<std::string>()) {
    const TreeFile* file = find_file(environment.files, join_path(parent_of(package->info_path), row));
    if (file != nullptr && memo.knows_sha256_of(environment.entry(*file))) {
      hashes += memo.sha256_of(environment.entry(*file));
    }
  }
  return hashes;
}

std::optional<std::vector<Package>> describe_packages(const PackageFacts& facts, const resolver::Resolution& origins) {
  if (!facts.environment) {
    return std::nullopt;
  }
  std::vector<Package> all;
  for (const scanner::Distribution& distribution : facts.environment->distributions) {
    Package& package = all.emplace_back(as_scanned(distribution, *facts.environment));
    package.from_wheel = std::ranges::binary_search(facts.from_wheels, package.name);
    if (const auto* found = value_at(origins.packages, package.name)) {
      package.origin = found->origin;
      package.published =
          found->files.empty() ? std::nullopt : std::optional(Release{found->yanked, found->wheel_fits});
    }
    if (facts.edits || facts.hidden_edits) {
      package.modified = edits_of(package, facts);
    }
  }
  return all;
}

}  // namespace

Session::Session(const VenvRequest& request, Observer& its_observer)
    : request_(request),
      cache_(open_cache(request, its_observer)),
      turn_(wait_for_turn(request, cache_, its_observer)),
      memo_(cache_, request.real_path.native()),
      observer(its_observer),
      workspace{cache_, memo_, observer.progress, request.jobs, request.cache_limit},
      logbook(request.history_folder, findings) {}

Session::~Session() {
  resolver::Resolution origins;
  try {
    if (packages.origins) {
      report(packages.origins->take_findings());
      origins = packages.origins->answers();
    }
    observer.begin("saving the cache");
    if (request_.cache_folder && memo_.save()) {
      shrink_cache(cache_.root(), request_.cache_limit);
    }
    append(findings, cache_.take_findings());
  } catch (const std::exception& error) {
    findings.push_back({.code = Code::cache_unusable,
                        .message = fmt::format("what this run learnt is not kept: {}", error.what()),
                        .hint = "the next run will only take longer"});
  }
  for (Finding& finding : findings) {  // A finding may quote a traceback, which may show a credential.
    for (std::string* text : {&finding.message, &finding.hint, &finding.details}) {
      *text = without_credentials(*text, Suspicion::usual);
    }
  }
  observer.learn({std::move(findings), describe_packages(packages, origins)});
}

void Session::report_edits(scanner::Edits edits) {
  const scanner::Edits& kept = packages.edits.emplace(std::move(edits));
  Findings warnings = scanner::describe_edits(kept);
  for (Finding& warning : warnings) {
    warning.evidence = packages.environment ? hashes_of_edits(warning.package, kept, *packages.environment, memo_) : "";
  }
  report(std::move(warnings));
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
