#include "history/named_removal.h"

#include <fmt/core.h>

#include <algorithm>

#include "history/claims.h"
#include "history/tag_survey.h"
#include "registry/local/layout_upkeep.h"
#include "support/lookup.h"

namespace cswbuild::history {
namespace {

/// The names of one image, by what the removal does to them.
struct Names {
  std::vector<std::string> named;
  std::vector<std::string> of_cswbuild;
  std::string other_tag;  ///< One of a user's that is not named.
};

std::map<registry::Digest, Names> images_named(const fs::path& layout, const NamedRemoval& removal) {
  const registry::Catalogue listed = registry::list_layout(layout);
  for (const std::string& tag : removal.tags) {
    if (std::ranges::count(listed, tag, &registry::Listing::name) == 0) {
      throw Error(Failure::usage, fmt::format("`{}` has no image `{}`", layout.native(), tag),
                  "`cswbuild cache info` lists the tags");
    }
  }
  std::map<registry::Digest, Names> images;
  for (const auto& [name, digest] : listed) {
    Names& names = images[digest];
    const bool is_named = removal.all_images || std::ranges::count(removal.tags, name) > 0;
    if (is_named) {
      names.named.push_back(name);
    }
    if (is_cswbuilds_tag(name, digest)) {
      names.of_cswbuild.push_back(name);
    } else if (!is_named && !name.empty()) {
      names.other_tag = name;
    }
  }
  std::erase_if(images, [](const auto& image) { return image.second.named.empty(); });
  return images;
}

std::string reason_to_keep_named(const StoredImage& image, const std::string& own, const Uses& uses) {
  std::set<std::string> others = image.claimants;
  others.erase(own);
  others.erase(std::string(unknown_claimant));
  const std::string use = uses.reason_to_keep(image);
  return !use.empty() ? use : others.empty() ? uses.doubt() : describe_claimants(others);
}

NamesRemoved remove_while_locked(Place& place, const Location& layout, const NamedRemoval& removal,
                                 const Pruner& pruner) {
  const HistoryLock turn(pruner.history);
  std::map<Location, std::set<std::string>> claimants;
  for (const StoredImage& image : place.list(Place::Tags::ignored, pruner.memo, pruner.progress)) {
    claimants[image.info.image] = image.claimants;
  }
  const Uses uses(pruner.history, pruner.uses);
  const std::string own = claimants.empty() ? "" : own_claimant(pruner.history);
  NamesRemoved removed;
  registry::LayoutPruning pruning{.takes_strays = true, .is_dry_run = pruner.is_dry_run};
  std::vector<Release> releases;
  for (auto& [digest, names] : images_named(layout.path, removal)) {
    const Location image = image_in(layout, digest);
    StoredImage stored{.info = {image}, .claimants = claimants[image], .aliases = names.of_cswbuild};
    std::ranges::transform(names.named, std::back_inserter(stored.aliases), [&](const std::string& tag) {
      return fmt::format("{}:{}", layout.path.filename().native(), tag);
    });
    if (const std::string reason = reason_to_keep_named(stored, own, uses); !reason.empty()) {
      removed.kept.push_back({image, reason});
    } else if (!names.other_tag.empty()) {
      removed.kept.push_back({image, fmt::format("the tag `{}` leads to it", names.other_tag)});
      std::erase(names.named, image.tag);
      pruning.names.insert(names.named.begin(), names.named.end());
    } else {
      pruning.images.insert(digest);
      releases.push_back({image, stored.claimants});
    }
  }
  removed.freed_bytes = registry::prune_layout(layout.path, pruning).bytes;
  if (!pruner.is_dry_run) {
    place.release(releases, Deadline::max(), pruner.progress);
    std::ranges::for_each(releases, [&](const Release& release) { pruner.history.forget(release.image); });
  }
  return removed;
}

}  // namespace

NamesRemoved remove_named(const fs::path& layout, const NamedRemoval& removal, const Pruner& pruner) {
  if (images_named(layout, removal).empty()) {
    return {.freed_bytes =
                registry::prune_layout(layout, {.takes_strays = true, .is_dry_run = pruner.is_dry_run}).bytes};
  }
  const Location location = place_of({.kind = Location::Kind::layout, .path = layout});
  const auto place = open_layout_place(location, true);
  NamesRemoved removed;
  place->with_lock([&](Deadline) { removed = remove_while_locked(*place, location, removal, pruner); });
  return removed;
}

}  // namespace cswbuild::history
