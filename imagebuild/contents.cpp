#include "imagebuild/contents.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "imagebuild/installed.h"
#include "imagebuild/scaffolding.h"
#include "support/parallel.h"

namespace cswbuild::imagebuild {
namespace {

using Owners = std::vector<const scanner::Distribution*>;

/// The distributions that ship, with those that share a file in one group. All is in the order of their names.
std::vector<Owners> group_by_shared_files(const scanner::Environment& environment) {
  const std::size_t count = environment.distributions.size();
  std::vector<std::size_t> leaders(count);
  std::iota(leaders.begin(), leaders.end(), 0);
  std::vector<std::size_t> first_owners(environment.files.size(), count);
  const auto ships = [&](std::size_t i) { return environment.distributions[i].name != "cswbuild"; };
  for (std::size_t i = 0; i < count; ++i) {
    for (const scanner::OwnedFile& owned : environment.distributions[i].files) {
      std::size_t& first = first_owners[owned.index];
      if (ships(i) && first == count) {
        first = i;
      } else if (ships(i) && leaders[first] != leaders[i]) {
        const auto [kept, merged] = std::minmax({leaders[first], leaders[i]});
        std::ranges::replace(leaders, merged, kept);
      }
    }
  }
  std::vector<Owners> groups(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (ships(i)) {
      groups[leaders[i]].push_back(&environment.distributions[i]);
    }
  }
  std::erase(groups, Owners());
  return groups;
}

/// Entries are large and nearly in order, so their addresses are sorted and each is moved once.
void sort_without_repeats(Entries& entries) {
  std::vector<Entry*> order(entries.size());
  std::iota(order.begin(), order.end(), entries.data());
  std::ranges::stable_sort(order, {}, &Entry::path);
  Entries sorted;
  sorted.reserve(entries.size());
  for (Entry* entry : order) {
    if (sorted.empty() || sorted.back().path != entry->path) {
      sorted.push_back(std::move(*entry));
    }
  }
  entries = std::move(sorted);
}

Bundle::Kind kind_of(const Owners& owners) {
  if (std::ranges::any_of(owners, &scanner::Distribution::editable)) {
    return Bundle::Kind::editable;
  }
  return std::ranges::any_of(owners, is_seed_package, &scanner::Distribution::name) ? Bundle::Kind::scaffolding
                                                                                    : Bundle::Kind::package;
}

Bundle bundle_of(const scanner::Environment& environment, const Owners& owners, const Rewrites& rewrites) {
  Bundle bundle{.kind = kind_of(owners)};
  for (const scanner::Distribution* owner : owners) {
    bundle.packages.push_back(owner->name);
    append(bundle.entries, installed_entries(environment, *owner, rewrites));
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

Bundle unowned_bundle(const scanner::Environment& environment, const Rewrites& rewrites) {
  Bundle bundle{.kind = Bundle::Kind::unowned};
  for (const std::size_t index : environment.unowned) {
    if (!is_host_scaffolding(environment, environment.files[index].path)) {
      bundle.entries.push_back(relocated_entry(environment, index, rewrites));
    }
  }
  return bundle;
}

Findings describe_editables(const scanner::Environment& environment) {
  Findings findings;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (distribution.editable()) {
      findings.push_back(
          {.code = "editable-source",
           .package = distribution.name,
           .message = fmt::format("it is an editable install, and the image will lack its source at `{}`",
                                  distribution.direct_url->url),
           .hint = "install it without `-e`, or mount its folder on the workers"});
    }
  }
  return findings;
}

}  // namespace

Contents select_contents(const scanner::Environment& environment, const BasePython& base, Memo& memo, unsigned jobs) {
  Rewrites rewrites = rewrite_host_paths(environment, memo);
  const std::vector<Owners> groups = group_by_shared_files(environment);
  std::vector<Bundle> bundles(groups.size());
  parallel_for(groups.size(), jobs, [&](std::size_t i) { bundles[i] = bundle_of(environment, groups[i], rewrites); });

  Bundle scaffolding = gather_scaffolding(bundles, make_scaffolding(environment, base));
  bundles.push_back(std::move(scaffolding));
  if (Bundle unowned = unowned_bundle(environment, rewrites); !unowned.entries.empty()) {
    bundles.push_back(std::move(unowned));
  }
  std::ranges::stable_sort(bundles, {}, &Bundle::kind);
  append(rewrites.findings, describe_editables(environment));
  return {.bundles = std::move(bundles), .findings = std::move(rewrites.findings)};
}

}  // namespace cswbuild::imagebuild
