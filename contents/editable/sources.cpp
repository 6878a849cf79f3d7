#include "contents/editable/sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "contents/editable/git_version.h"
#include "contents/editable/left_out.h"
#include "contents/entries.h"
#include "contents/prefix.h"
#include "pyspec/name.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::uint64_t huge_source_size = 100'000'000;

std::string folder_holding(const scanner::EditableSource& source) {
  std::string folder = source.project;
  for (const std::string& root : source.roots) {
    while (!folder.empty() && !relative_to(root, folder)) {
      folder = parent_of(folder);
    }
  }
  return folder;
}

Finding describe_huge_source(std::span<const Entry> entries, std::uint64_t size) {
  std::vector<const Entry*> largest;
  std::ranges::transform(entries, std::back_inserter(largest), [](const Entry& entry) { return &entry; });
  std::ranges::stable_sort(largest, std::greater(), &Entry::size);
  largest.resize(std::min<std::size_t>(largest.size(), 3));
  std::string names;
  for (const Entry* entry : largest) {
    names += fmt::format("{}`{}` ({})", names.empty() ? "" : ", ", entry->host_path(), human_size(entry->size));
  }
  return {.code = Code::editable_large,
          .message = fmt::format("its source takes {}; the largest files are {}", human_size(size), names),
          .hint = "move data and checkpoints out of the source, or list them in `.gitignore`"};
}

/// An egg-link's egg-info is its metadata. Any other install has a dist-info, and an egg-info is a build's leftover.
void drop_leftover_egg_info(const Placement& placement, Entries& entries) {
  std::erase_if(entries, [&](const Entry& entry) {
    const std::string folder(parent_of(entry.host_path()));
    return folder.ends_with(".egg-info") && std::ranges::count(placement.source.roots, parent_of(folder)) > 0;
  });
}

}  // namespace

Findings check_self_building(const scanner::Environment& environment, const scanner::Distribution& distribution) {
  const auto is_meson_loader = [&](const scanner::OwnedFile& owned) {
    return environment.files[owned.index].path.ends_with("_editable_loader.py");
  };
  if (std::ranges::none_of(distribution.files, is_meson_loader)) {
    return {};
  }
  return {{.code = Code::editable_unusable,
           .package = distribution.name,
           .message = "it is a meson-python editable, which runs ninja in its build folder at every import",
           .hint = "a worker cannot do that: install it without `-e`"}};
}

Placements place_editables(const scanner::Environment& environment, Memo& memo) {
  Placements placements;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (distribution.editable() && pyspec::is_valid_name(distribution.name)) {
      Placement& placement = placements[distribution.name];
      placement.source = scanner::find_editable_source(environment, distribution, memo);
      placement.host_folder = folder_holding(placement.source);
      placement.image_folder = under_prefix(editable_folder(distribution.name));
    }
  }
  return placements;
}

Entries bundle_source(const scanner::Distribution& distribution, const Placement& placement, const SourceLister& list,
                      Memo& memo, unsigned jobs, Findings& findings, std::vector<LeftOut>& left_out) {
  const scanner::EditableSource& source = placement.source;
  Findings own;
  SourceListing listing = list(placement, memo, jobs, own);
  for (const std::string& path : find_left_out(placement, listing, memo, jobs)) {
    left_out.push_back({distribution.name, path, option_to_ship(placement, path)});
  }
  append(own, check_version_from_git(placement, listing.entries, memo, jobs));
  Entries entries = std::move(listing.entries);
  if (!scanner::is_egg_link(distribution)) {
    drop_leftover_egg_info(placement, entries);
  }
  if (!source.missing.empty() || source.roots.empty()) {
    own.push_back(
        {.code = Code::editable_missing,
         .message = fmt::format("it is an editable install, but its source is not found at {}",
                                quoted_list(source.missing.empty() ? std::vector{source.project} : source.missing)),
         .hint = "run `pip install -e` where the project is now, or install it without `-e`"});
  }
  if (!source.roots.empty() && entries.empty()) {
    own.push_back({.code = Code::editable_unusable,
                   .level = Level::warning,
                   .message = fmt::format("it is an editable install, but {} holds nothing that can ship",
                                          quoted_list(source.roots)),
                   .hint = "install it without `-e`"});
  }
  for (Finding& finding : own) {
    finding.package = distribution.name;
  }
  append(findings, std::move(own));
  return entries;
}

Findings describe_source(const Bundle& bundle, const Placement& placement) {
  const auto shipped = entries_starting(bundle.entries, placement.image_folder + "/");
  if (shipped.empty()) {
    return {};
  }
  std::uint64_t size = 0;
  for (const Entry& entry : shipped) {
    size += entry.size;
  }
  Findings findings{{.code = Code::editable_bundled,
                     .message = fmt::format("bundled {} ({}) from {}", count_of(shipped.size(), "file"),
                                            human_size(size), quoted_list(placement.source.roots)),
                     .hint = "to leave a file out, list it in `.gitignore`"}};
  if (size >= huge_source_size) {
    findings.push_back(describe_huge_source(shipped, size));
  }
  for (Finding& finding : findings) {
    finding.package = bundle.packages.front();
  }
  return findings;
}

}  // namespace cswbuild::contents
