#include "registry/local/archive_tables.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "registry/local/archive_contents.h"
#include "registry/store.h"
#include "support/text/json.h"

namespace cswbuild::registry {
namespace {

/// The one image of `tree` that Docker's `manifest.json` can name: the first for amd64, as workers are, else the first.
Manifest image_for_docker(const ImageTree& tree) {
  const RawManifest* raw = &tree.root;
  while (raw->is_index()) {
    const Digest chosen = choose_platform(parse_index(*raw), {.architecture = "amd64"}).digest;
    raw = &*std::ranges::find(tree.children, chosen, &RawManifest::digest);
  }
  return Manifest::parse(*raw);
}

std::string docker_table(const ImageTree& tree, const std::vector<std::string>& names) {
  const Manifest image = image_for_docker(tree);
  Json entry = {{"Config", blob_member(image.config.digest)}, {"RepoTags", names}, {"Layers", Json::array()}};
  for (const Descriptor& layer : image.layers) {
    entry["Layers"].push_back(blob_member(layer.digest));
  }
  return to_text(Json::array({entry}));
}

/// podman and Apptainer take each entry for an image, and refuse a file that has several.
Descriptor sole_entry(const RawManifest& manifest, const std::string& name, std::vector<std::string> names) {
  Descriptor entry = manifest.descriptor();
  if (std::erase(names, name) > 0) {
    entry.annotations[name_annotation] = name;
  }
  if (!names.empty()) {
    entry.annotations[other_names_annotation] = fmt::format("{}", fmt::join(names, " "));
  }
  return entry;
}

}  // namespace

std::string leading_tag(const Location& archive, const Digest& image, const std::set<std::string>& tags) {
  if (tags.contains(archive.tag)) {
    return archive.tag;
  }
  const std::string derived = derived_tag(image);
  const auto given = std::ranges::find_if(tags, [&](const std::string& tag) { return tag != derived; });
  return given != tags.end() ? *given : derived;
}

ArchiveTables archive_tables(const Location& archive, const ImageTree& tree, const std::set<std::string>& tags) {
  const bool is_docker = archive.kind == Location::Kind::docker_archive;
  const std::vector<std::string> bare_tags(tags.begin(), tags.end());
  std::vector<std::string> names;
  names.reserve(tags.size());
  for (const std::string& tag : tags) {
    names.push_back(name_in_archive(archive, tag));
  }
  const std::string leading_name = name_in_archive(archive, leading_tag(archive, tree.root.digest(), tags));
  std::vector<Descriptor> entries =
      is_docker ? index_entries(tree.root, bare_tags) : std::vector{sole_entry(tree.root, leading_name, names)};
  for (std::size_t i = 0; is_docker && i < names.size(); ++i) {
    entries[i].annotations["io.containerd.image.name"] = qualified_name(names[i]);
  }
  std::ranges::transform(tree.referrers, std::back_inserter(entries), &Referrer::listing);

  ArchiveTables tables{{"oci-layout", std::string(layout_marker)}, {"index.json", with_entries(empty_index, entries)}};
  if (is_docker) {
    tables["manifest.json"] = docker_table(tree, names);
  }
  return tables;
}

std::string name_in_archive(const Location& archive, const std::string& tag) {
  return archive.repository.empty() ? tag : archive.repository + ':' + (tag.empty() ? "latest" : tag);
}

}  // namespace cswbuild::registry
