#include "registry/local/archive_tables.h"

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

}  // namespace

ArchiveTables archive_tables(const Location& archive, const ImageTree& tree, const std::set<std::string>& tags) {
  const bool is_docker = archive.kind == Location::Kind::docker_archive;
  const std::vector<std::string> bare_tags(tags.begin(), tags.end());
  std::vector<std::string> names;
  names.reserve(tags.size());
  for (const std::string& tag : tags) {
    names.push_back(name_in_archive(archive, tag));
  }
  std::vector<Descriptor> entries = index_entries(tree.root, is_docker ? bare_tags : names);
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
