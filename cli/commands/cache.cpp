#include <fmt/core.h>

#include <set>

#include "cli/commands/commands.h"
#include "cli/commands/pruning.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "registry/local/layout_upkeep.h"
#include "support/cache/cache_size.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// The space that cswbuild takes in a user's home.
struct Storage {
  fs::path cache_folder;
  std::uint64_t cache_limit = 0;
  std::vector<CacheSection> sections;
  fs::path layout_folder;
  registry::LayoutContents layout;
};

Json section_json(const CacheSection& section) {
  return {{"name", section.name}, {"files", section.use.files}, {"size", section.use.bytes}};
}

Json listing_json(const registry::Listing& image) { return {{"tag", image.name}, {"digest", image.digest.text()}}; }

Json storage_json(const Storage& storage) {
  return {{"cache",
           {{"path", storage.cache_folder.native()},
            {"limit", storage.cache_limit},
            {"sections", json_array(storage.sections, section_json)}}},
          {"layout",
           {{"path", storage.layout_folder.native()},
            {"size", storage.layout.blobs.bytes},
            {"images", json_array(storage.layout.images, listing_json)}}}};
}

std::string describe_storage(const Storage& storage) {
  std::uint64_t total = 0;
  std::vector<Row> sections;
  for (const auto& [name, use] : storage.sections) {
    sections.push_back({name, std::to_string(use.files), human_size(use.bytes)});
    total += use.bytes;
  }
  std::vector<Row> images;
  images.reserve(storage.layout.images.size());
  for (const registry::Listing& image : storage.layout.images) {
    images.push_back({image.name, image.digest.text()});
  }
  return fmt::format("cache: {} of {} in `{}`\n{}\nimages: {} in `{}`\n{}", human_size(total),
                     human_size(storage.cache_limit), printable(storage.cache_folder.native()),
                     sections.empty() ? "" : render_table({{"Section"}, {"Files", true}, {"Size", true}}, sections),
                     human_size(storage.layout.blobs.bytes), printable(storage.layout_folder.native()),
                     images.empty() ? "" : render_table({{"Tag"}, {"Digest"}}, images));
}

/// `cache prune` has no rules. One that is set for this very call would be a promise that it does not keep.
void refuse_rules(const Settings& settings) {
  for (const Number* rule : {&settings.keep, &settings.older_than}) {
    if (rule->value && rule->is_variable()) {
      throw Error(Failure::usage, fmt::format("{} is a rule of `images prune`, so nothing is removed", rule->source),
                  "run `cswbuild images prune`, or unset the variable");
    }
  }
}

/// Naming images spares the cache. Otherwise that goes first, to make room on a disk that is full.
history::NamesRemoved prune_storage(const Storage& storage, const history::NamedRemoval& removal, const Call& call) {
  const bool is_dry_run = call.settings.dry_run.value;
  const bool removes_images = removal.all_images || !removal.tags.empty();
  if (removes_images) {
    refuse_rules(call.settings);
  }
  std::uint64_t of_cache = 0;
  if (removal.tags.empty() && is_dry_run) {
    std::ranges::for_each(measure_cache(storage.cache_folder),
                          [&](const CacheSection& each) { of_cache += each.use.bytes; });
  } else if (removal.tags.empty()) {
    of_cache = shrink_cache(storage.cache_folder, 0).bytes;
  }
  history::NamesRemoved removed = pipeline::remove_named_images(
      storage.layout_folder, removal, held(history_folder()),
      removes_images ? prune_request(call) : pipeline::PruneRequest{.is_dry_run = is_dry_run});
  removed.freed_bytes += of_cache;
  return removed;
}

}  // namespace

void cache_command(const Call& call) {
  const std::string& action = call.operands.at(0);
  const auto tags = std::span(call.operands).subspan(1);
  if (action != "prune" && (action != "info" || !tags.empty())) {
    throw Error(Failure::usage, fmt::format("`cache` does not take `{}`", action == "info" ? tags.front() : action),
                "write `cswbuild cache info`, or `cswbuild cache prune [TAG...]`");
  }
  Storage storage{.cache_folder = cache_folder_of(call.settings).value_or(""),
                  .cache_limit = cache_limit_of(call.settings),
                  .layout_folder = default_layout().path};
  history::NamesRemoved removed;
  if (action == "prune") {
    removed = prune_storage(storage, {{tags.begin(), tags.end()}, call.settings.all_images.value}, call);
    call.report.summary.push_back((call.settings.dry_run.value ? "would free " : "freed ") +
                                  human_size(removed.freed_bytes));
  }
  if (action == "info") {
    call.report.summary.emplace_back("`cswbuild images` tells when each image was built, and for which jobs");
  }
  storage.sections = measure_cache(storage.cache_folder);
  storage.layout = registry::measure_layout(storage.layout_folder);
  call.report.text = describe_storage(storage);
  call.report.fields = storage_json(storage);
  call.report.fields["freed_bytes"] = removed.freed_bytes;
  report_kept(removed.kept, call.report);
}

}  // namespace cswbuild::cli
