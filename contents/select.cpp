#include "contents/select.h"

#include <algorithm>
#include <set>

#include "contents/entries.h"
#include "contents/installed.h"
#include "contents/record.h"
#include "contents/scaffolding.h"
#include "contents/unvouched.h"
#include "support/fs/path.h"
#include "support/lookup.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

Bundle::Kind kind_of(const scanner::Distribution& distribution) {
  if (distribution.editable()) {
    return Bundle::Kind::editable;
  }
  if (distribution.place != scanner::ImportedFrom::venv) {
    return Bundle::Kind::inherited;
  }
  return is_seed_package(distribution.name) ? Bundle::Kind::scaffolding : Bundle::Kind::package;
}

Bundle bundle_of(const scanner::Environment& environment, const scanner::Distribution& owner, const Rewrites& rewrites,
                 const WheelInstalls& wheels) {
  Bundle bundle;
  if (const auto wheel = wheels.find(owner.name); wheel != wheels.end()) {
    bundle = installed_bundle(environment, wheel->second, rewrites);
  } else if (scanner::is_egg_link(owner) || owner.conda) {
    for (const scanner::OwnedFile& owned : owner.files) {
      if (rewrites.texts.contains(owned.index) ||
          !is_host_scaffolding(environment, environment.files[owned.index].path)) {
        bundle.entries.push_back(relocated_entry(environment, owned.index, rewrites));
      }
    }
  } else {
    bundle = installed_bundle(environment, owner, rewrites);
  }
  bundle.kind = kind_of(owner);
  bundle.packages = {owner.name};
  sort_without_repeats(bundle.entries);
  return bundle;
}

/// A file that several distributions own stays with the first that ships it. `bundles` has one for each.
void settle_shared_files(const scanner::Environment& environment, std::vector<Bundle>& bundles) {
  std::vector<bool> is_taken(environment.files.size());
  std::vector<bool> is_owned(environment.files.size());
  std::set<std::size_t> shared;
  for (const scanner::Distribution& distribution : environment.distributions) {
    for (const scanner::OwnedFile& owned : distribution.files) {
      if (is_owned[owned.index]) {
        shared.insert(owned.index);
      }
      is_owned[owned.index] = true;
    }
  }
  for (std::size_t i = 0; i < bundles.size() && !shared.empty(); ++i) {
    std::set<std::string> repeats;
    for (const scanner::OwnedFile& owned : environment.distributions[i].files) {
      const std::string path = shared.contains(owned.index) ? under_prefix(environment.files[owned.index].path) : "";
      if (is_taken[owned.index]) {
        repeats.insert(path);
      } else {
        is_taken[owned.index] = !path.empty() && find_entry(bundles[i].entries, path) != nullptr;
      }
    }
    std::erase_if(bundles[i].entries, [&](const Entry& entry) { return repeats.contains(entry.path); });
  }
}

/// Takes the seed packages out of `bundles`, and makes one bundle of them and the `scaffolding`.
Bundle gather_scaffolding(std::vector<Bundle>& bundles, Entries scaffolding) {
  Bundle all{.kind = Bundle::Kind::scaffolding, .entries = std::move(scaffolding)};
  for (Bundle& bundle : bundles) {
    if (bundle.kind == all.kind) {
      append(all.packages, std::move(bundle.packages));
      append(all.entries, std::move(bundle.entries));
      append(all.records, std::move(bundle.records));
    }
  }
  std::erase_if(bundles, [&](const Bundle& bundle) { return bundle.kind == all.kind; });
  std::ranges::sort(all.packages);
  sort_without_repeats(all.entries);
  return all;
}

/// `pip install -e URL` checks a project out into the venv's own `src`, where the bundled sources go too.
bool is_in_checkout(const scanner::Environment& environment, const Placements& placements, const std::string& path) {
  const std::string host_path = join_path(environment.root.native(), path);
  return contains("/" + path, "/.git/") || std::ranges::any_of(placements, [&](const auto& named) {
           const Placement& placement = named.second;
           const bool is_inside =
               !relative_to(placement.source.project, environment.root.native()).value_or("").empty();
           return (is_inside && relative_to(host_path, placement.source.project)) ||
                  relative_to(join_path(image_prefix, path), placement.image_folder);
         });
}

Bundle unowned_bundle(const scanner::Environment& environment, const Placements& placements, const Rewrites& rewrites) {
  Bundle bundle{.kind = Bundle::Kind::unowned};
  for (const std::size_t index : environment.unowned) {
    const std::string& path = environment.files[index].path;
    // The user wrote `.env`, so it goes on to be reported as a secret.
    if ((!is_host_scaffolding(environment, path) || path == ".env") && !is_in_checkout(environment, placements, path)) {
      bundle.entries.push_back(relocated_entry(environment, index, rewrites));
    }
  }
  return bundle;
}

void add_source(Bundle& bundle, const scanner::Distribution& owner, const scanner::Environment& environment,
                const Placement& placement, const SourceLister& list, Memo& memo, unsigned jobs, Contents& contents) {
  if (Findings unusable = check_self_building(environment, owner); !unusable.empty()) {
    append(contents.findings, std::move(unusable));
  } else {
    append(bundle.entries, bundle_source(owner, placement, list, memo, jobs, contents.findings, contents.left_out));
    sort_without_repeats(bundle.entries);
  }
}

}  // namespace

Contents select_contents(const scanner::Environment& environment, const BasePython& base, Memo& memo, unsigned jobs,
                         const WheelInstalls& wheels, const AllowedSecrets& allowed, const SourceLister& list) {
  const Placements placements = place_editables(environment, memo);
  const unsigned threads = threads_for_files_in(environment.root, jobs);
  Rewrites rewrites = rewrite_host_paths(environment, placements, base, memo, threads);
  const std::vector<scanner::Distribution>& owners = environment.distributions;
  std::vector<Bundle> bundles(owners.size());
  parallel_for(owners.size(), threads,
               [&](std::size_t i) { bundles[i] = bundle_of(environment, owners[i], rewrites, wheels); });
  settle_shared_files(environment, bundles);
  Contents contents{.findings = std::move(rewrites.findings)};
  for (std::size_t i = 0; i < owners.size(); ++i) {
    if (const Placement* placement = value_at(placements, owners[i].name)) {
      add_source(bundles[i], owners[i], environment, *placement, list, memo, jobs, contents);
    }
  }

  Bundle scaffolding = gather_scaffolding(bundles, make_scaffolding(environment, base));
  bundles.push_back(std::move(scaffolding));
  bundles.push_back(unowned_bundle(environment, placements, rewrites));
  Screening screening = screen_venv(bundles, environment, wheels, allowed, memo, jobs);
  for (Bundle& bundle : bundles) {
    screening.apply_to(bundle.entries);
    if (bundle.kind == Bundle::Kind::editable && placements.contains(bundle.packages.front())) {
      append(contents.findings, describe_source(bundle, placements.at(bundle.packages.front())));
    }
  }
  append(contents.findings, std::move(screening.findings));
  RowChanges unlisted;
  for (const std::string& path : screening.withheld) {
    unlisted.emplace(without_prefix(path), std::nullopt);
  }
  amend_records(bundles, unlisted);
  contents.withheld = std::move(screening.withheld);
  if (bundles.back().entries.empty()) {
    bundles.pop_back();
  }
  std::ranges::stable_sort(bundles, {}, &Bundle::kind);
  contents.bundles = std::move(bundles);
  return contents;
}

}  // namespace cswbuild::contents
