#include <fmt/core.h>

#include <set>

#include "cli/commands/commands.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "registry/local/layout_upkeep.h"
#include "support/cache/cache_size.h"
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

std::set<registry::Digest> images_named(std::span<const std::string> tags, const fs::path& layout) {
  const registry::Catalogue listed = registry::measure_layout(layout).images;
  std::set<registry::Digest> images;
  for (const std::string& tag : tags) {
    const auto found = std::ranges::find(listed, tag, &registry::Listing::name);
    if (found == listed.end()) {
      throw Error(Failure::usage, fmt::format("`{}` has no image `{}`", layout.native(), tag),
                  "`cswbuild cache info` lists the tags");
    }
    images.insert(found->digest);
  }
  return images;
}

/// Naming images spares the cache.
std::uint64_t prune_storage(const Storage& storage, std::span<const std::string> tags, bool all_images) {
  const std::set<registry::Digest> named = images_named(tags, storage.layout_folder);
  const auto unwanted = [&](const registry::Digest& image) { return all_images || named.contains(image); };
  return registry::prune_layout(storage.layout_folder, unwanted).bytes +
         (tags.empty() ? shrink_cache(storage.cache_folder, 0).bytes : 0);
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
  std::uint64_t freed_bytes = 0;
  if (action == "prune") {
    freed_bytes = prune_storage(storage, tags, call.settings.all_images.value);
    call.report.summary.push_back("freed " + human_size(freed_bytes));
  }
  if (action == "info") {
    call.report.summary.emplace_back("`cswbuild images` tells when each image was built, and for which jobs");
  }
  storage.sections = measure_cache(storage.cache_folder);
  storage.layout = registry::measure_layout(storage.layout_folder);
  call.report.text = describe_storage(storage);
  call.report.fields = storage_json(storage);
  call.report.fields["freed_bytes"] = freed_bytes;
}

}  // namespace cswbuild::cli
