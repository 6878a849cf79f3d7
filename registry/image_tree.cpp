#include "registry/image_tree.h"

#include <fmt/core.h>

#include <set>

#include "support/error.h"
#include "support/text.h"

namespace cswbuild::registry {
namespace {

struct TreeWalk {
  const std::function<std::optional<RawManifest>(const Digest&)>& find;
  ImageTree& tree;
  std::set<Digest> seen_manifests;
  std::set<Digest> seen_blobs;

  void visit_image(const Manifest& manifest) {
    if (seen_blobs.insert(manifest.config.digest).second) {
      tree.configs.push_back(manifest.config);
    }
    for (const Descriptor& layer : manifest.layers) {
      const bool is_foreign =
          contains(layer.media_type, ".foreign.") || contains(layer.media_type, ".nondistributable.");
      if (!is_foreign && seen_blobs.insert(layer.digest).second) {
        tree.layers.push_back(layer);
      }
    }
  }

  void visit(const RawManifest& raw, int depth) {
    if (!raw.is_index()) {
      visit_image(Manifest::parse(raw));
      return;
    }
    if (depth == ImageTree::max_depth) {
      throw Error::malformed(fmt::format("indexes nest deeper than {}", ImageTree::max_depth));
    }
    for (const Descriptor& entry : parse_index(raw)) {
      if (!seen_manifests.insert(entry.digest).second) {
        continue;
      }
      if (seen_manifests.size() > ImageTree::max_manifests) {
        throw Error::malformed(fmt::format("the index lists more than {} manifests", ImageTree::max_manifests));
      }
      if (auto child = find(entry.digest)) {
        visit(*child, depth + 1);
        tree.children.push_back(std::move(*child));
      } else {
        tree.missing.push_back(entry.digest);
      }
    }
  }
};

}  // namespace

ImageTree ImageTree::walk(RawManifest root, const std::function<std::optional<RawManifest>(const Digest&)>& find) {
  ImageTree tree{.root = std::move(root)};
  TreeWalk{find, tree}.visit(tree.root, 0);
  return tree;
}

std::vector<Descriptor> ImageTree::blobs() const {
  std::vector<Descriptor> all = layers;
  all.insert(all.end(), configs.begin(), configs.end());
  return all;
}

}  // namespace cswbuild::registry
