#include "registry/image_tree.h"

#include <fmt/core.h>

#include <set>

#include "support/error.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

/// The index of BuildKit's cache lists layers and a config, where others list manifests.
bool is_blob(const Descriptor& entry) {
  return !entry.media_type.empty() && !contains(entry.media_type, "manifest") && entry.media_type != media_type::index;
}

struct TreeWalk {
  const FindManifest& find;
  ImageTree& tree;
  std::vector<Descriptor>& configs;
  std::vector<Descriptor>& layers;
  std::set<Digest> seen_manifests;
  std::set<Digest> seen_blobs;

  void visit_image(const Manifest& manifest) {
    if (seen_blobs.insert(manifest.config.digest).second) {
      configs.push_back(manifest.config);
    }
    for (const Descriptor& layer : manifest.layers) {
      const bool is_foreign =
          contains(layer.media_type, ".foreign.") || contains(layer.media_type, ".nondistributable.");
      if (!is_foreign && seen_blobs.insert(layer.digest).second) {
        layers.push_back(layer);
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
      if (is_blob(entry)) {
        if (seen_blobs.insert(entry.digest).second) {
          layers.push_back(entry);
        }
        continue;
      }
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

ImageTree ImageTree::walk(RawManifest root, const FindManifest& find) {
  ImageTree tree{.root = std::move(root)};
  TreeWalk{find, tree, tree.configs, tree.layers}.visit(tree.root, 0);
  return tree;
}

void ImageTree::attach(Referrers more, const FindManifest& find) {
  TreeWalk walk{find, *this, attached_blobs, attached_blobs};
  for (const RawManifest& child : children) {
    walk.seen_manifests.insert(child.digest());
  }
  for (const Descriptor& blob : blobs()) {
    walk.seen_blobs.insert(blob.digest);
  }
  for (Referrer& referrer : more) {
    walk.visit(referrer.manifest, 0);
    referrers.push_back(std::move(referrer));
  }
}

std::vector<Descriptor> ImageTree::blobs() const {
  std::vector<Descriptor> all = layers;
  all.insert(all.end(), configs.begin(), configs.end());
  all.insert(all.end(), attached_blobs.begin(), attached_blobs.end());
  return all;
}

}  // namespace cswbuild::registry
