#include "contents/select.h"

#include <algorithm>
#include <numeric>

#include "contents/entries.h"
#include "contents/installed.h"
#include "contents/scaffolding.h"
#include "contents/secrets.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

using Owners = std::vector<const scanner::Distribution*>;

/// The distributions, with those that share a file in one group. All is in the order of their names.
std::vector<Owners> group_by_shared_files(const scanner::Environment& environment) {
  const std::size_t count = environment.distributions.size();
  std::vector<std::size_t> leaders(count);
  std::iota(leaders.begin(), leaders.end(), 0);
  std::vector<std::size_t> first_owners(environment.files.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    for (const scanner::OwnedFile& owned : environment.distributions[i].files) {
      std::size_t& first = first_owners[owned.index];
      if (first == count) {
        first = i;
      } else if (leaders[first] != leaders[i]) {
        const auto [kept, merged] = std::minmax({leaders[first], leaders[i]});
        std::ranges::replace(leaders, merged, kept);
      }
    }
  }
  std::vector<Owners> groups(count);
  for (std::size_t i = 0; i < count; ++i) {
    groups[leaders[i]].push_back(&environment.distributions[i]);
  }
  std::erase(groups, Owners());
  return groups;
}

Bundle::Kind kind_of(const Owners& owners) {
  if (std::ranges::any_of(owners, &scanner::Distribution::editable)) {
    return Bundle::Kind::editable;
  }
  return std::ranges::any_of(owners, is_seed_package, &scanner::Distribution::name) ? Bundle::Kind::scaffolding
                                                                                    : Bundle::Kind::package;
}

Bundle bundle_of(const scanner::Environment& environment, const Owners& owners, const Rewrites& rewrites,
                 const WheelInstalls& wheels) {
  Bundle bundle{.kind = kind_of(owners)};
  for (const scanner::Distribution* owner : owners) {
    bundle.packages.push_back(owner->name);
    if (const auto wheel = wheels.find(owner->name); wheel != wheels.end()) {
      append(bundle.entries, installed_entries(environment, wheel->second, rewrites));
    } else if (scanner::is_egg_link(*owner)) {
      for (const scanner::OwnedFile& owned : owner->files) {
        bundle.entries.push_back(relocated_entry(environment, owned.index, rewrites));
      }
    } else {
      append(bundle.entries, installed_entries(environment, *owner, rewrites));
    }
  }
  sort_without_repeats(bundle.entries);
  return bundle;
}

/// Takes the seed packages out of `bundles`, and makes one bundle of them and the `scaffolding`.
Bundle gather_scaffolding(std::vector<Bundle>& bundles, Entries scaffolding) {
  Bundle all{.kind = Bundle::Kind::scaffolding, .entries = std::move(scaffolding)};
  for (Bundle& bundle : bundles) {
    if (bundle.kind == all.kind) {
      append(all.packages, std::move(bundle.packages));
      append(all.entries, std::move(bundle.entries));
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

Bundle unowned_bundle(const scanner::Environment& environment, const Placements& placements, const Rewrites& rewrites,
                      Memo& memo, Findings& findings) {
  Bundle bundle{.kind = Bundle::Kind::unowned};
  for (const std::size_t index : environment.unowned) {
    const std::string& path = environment.files[index].path;
    // The user wrote `.env`, so it goes on to be reported as a secret.
    if ((is_host_scaffolding(environment, path) && path != ".env") || is_in_checkout(environment, placements, path)) {
      continue;
    }
    if (Entry entry = relocated_entry(environment, index, rewrites); is_secret(entry, memo)) {
      findings.push_back(secret_left_out(join_path(environment.root.native(), path)));
    } else {
      bundle.entries.push_back(std::move(entry));
    }
  }
  return bundle;
}

void add_sources(Bundle& bundle, const Owners& owners, const scanner::Environment& environment,
                 const Placements& placements, Memo& memo, Contents& contents) {
  for (const scanner::Distribution* owner : owners) {
    const auto placed = placements.find(owner->name);
    if (placed == placements.end()) {
      continue;
    }
    if (Findings unusable = check_self_building(environment, *owner); !unusable.empty()) {
      append(contents.findings, std::move(unusable));
    } else {
      append(bundle.entries, bundle_source(*owner, placed->second, memo, contents.findings, contents.left_out));
      sort_without_repeats(bundle.entries);
    }
  }
}

}  // namespace

Contents select_contents(const scanner::Environment& environment, const BasePython& base, Memo& memo, unsigned jobs,
                         const WheelInstalls& wheels) {
  const Placements placements = place_editables(environment, memo);
  Rewrites rewrites = rewrite_host_paths(environment, placements, base, memo);
  const std::vector<Owners> groups = group_by_shared_files(environment);
  std::vector<Bundle> bundles(groups.size());
  parallel_for(groups.size(), jobs,
               [&](std::size_t i) { bundles[i] = bundle_of(environment, groups[i], rewrites, wheels); });
  Contents contents{.findings = std::move(rewrites.findings)};
  for (std::size_t i = 0; i < groups.size(); ++i) {
    add_sources(bundles[i], groups[i], environment, placements, memo, contents);
  }

  Bundle scaffolding = gather_scaffolding(bundles, make_scaffolding(environment, base));
  bundles.push_back(std::move(scaffolding));
  if (Bundle unowned = unowned_bundle(environment, placements, rewrites, memo, contents.findings);
      !unowned.entries.empty()) {
    bundles.push_back(std::move(unowned));
  }
  std::ranges::stable_sort(bundles, {}, &Bundle::kind);
  contents.bundles = std::move(bundles);
  return contents;
}

}  // namespace cswbuild::contents
