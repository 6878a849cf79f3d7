#include <fmt/core.h>

#include <algorithm>

#include "history/shelf.h"
#include "registry/local/layout_upkeep.h"
#include "registry/open.h"
#include "registry/referrers.h"
#include "support/held.h"
#include "support/lookup.h"
#include "support/threads/parallel.h"

namespace cswbuild::history {
namespace {

using registry::Digest;
using registry::Location;

/// `exec` names a venv's image `venv-` and a hash.
bool is_cswbuilds_tag(std::string_view tag, const Digest& digest) {
  constexpr std::string_view of_exec = "venv-";
  return tag == registry::derived_tag(digest) ||
         (tag.starts_with(of_exec) && tag.size() == of_exec.size() + 16 &&
          tag.find_first_not_of("0123456789abcdef", of_exec.size()) == tag.npos);
}

/// `cswbuild copy` gives its tag to other tools' images too.
bool was_made_by_cswbuild(const registry::RawManifest& raw) {
  const registry::Manifest manifest = registry::Manifest::parse(raw);
  const std::string* description = value_at(manifest.annotations, "org.opencontainers.image.description");
  return description != nullptr && description->ends_with("made by cswbuild");
}

/// What a tag leads to.
struct Tagged {
  std::string tag;
  std::optional<registry::ImageTree> tree;
  bool is_cswbuilds = false;
};

class StoreShelf final : public Shelf {
 public:
  StoreShelf(const Location& location, const registry::StoreOptions& options, bool is_users)
      : location_(location), options_(options), is_users_(is_users), store_(registry::open_store(location, options)) {}

  std::vector<Shelved> list() override {
    read_tags();
    std::map<Digest, std::string> kept_by;
    for (const Tagged& tagged : tagged_) {
      const registry::ImageTree& tree = held(tagged.tree);
      if (!is_cswbuilds_tag(tagged.tag, tree.root.digest())) {
        kept_by.emplace(tree.root.digest(), fmt::format("the tag `{}`", tagged.tag));
      }
      for (const registry::RawManifest& child : tree.children) {
        kept_by.emplace(child.digest(), fmt::format("the index `{}`", tagged.tag));
      }
    }
    std::vector<Shelved> images;
    for (const Tagged& tagged : tagged_) {
      if (tagged.is_cswbuilds) {
        images.push_back({origin_of(held(tagged.tree)), is_users_ ? std::optional(true) : std::nullopt,
                          kept_by[held(tagged.tree).root.digest()]});
      }
    }
    return images;
  }

  std::uint64_t bytes_only_in(const std::vector<std::string>& images) override {
    std::map<Digest, std::uint64_t> freed;
    for (const bool goes : {true, false}) {
      for (const Tagged& tagged : tagged_) {
        if ((std::ranges::count(images, image_name(location_, held(tagged.tree).root.digest())) > 0) == goes) {
          for (const registry::Descriptor& blob : held(tagged.tree).blobs()) {
            freed[blob.digest] = goes ? blob.size : 0;
          }
        }
      }
    }
    std::uint64_t bytes = 0;
    std::ranges::for_each(freed, [&](const auto& blob) { bytes += blob.second; });
    return bytes;
  }

  bool remove(const std::string& image) override {
    const auto found = std::ranges::find(
        tagged_, image, [&](const Tagged& each) { return image_name(location_, held(each.tree).root.digest()); });
    const Digest digest = held(found->tree).root.digest();
    if (has_gained_a_tag(digest)) {
      return false;
    }
    if (is_layout()) {
      registry::prune_layout(location_.path, [&](const Digest& each) { return each == digest; });
      return true;
    }
    if (!remover_) {
      options_.access = registry::Access::remove;
      remover_ = registry::open_store(location_, options_);
    }
    registry::remove_with_referrers(*remover_, digest);
    return true;
  }

 private:
  [[nodiscard]] bool is_layout() const { return location_.kind == Location::Kind::layout; }

  std::vector<std::string> list_tags() {
    std::vector<std::string> tags;
    if (is_layout()) {
      std::ranges::transform(registry::measure_layout(location_.path).images, std::back_inserter(tags),
                             &registry::Listing::name);
    } else {
      tags = store_->list_tags();
    }
    std::erase_if(tags, [](const std::string& tag) { return tag.empty() || registry::is_referrers_tag(tag); });
    return tags;
  }

  bool has_gained_a_tag(const Digest& digest) {
    return std::ranges::any_of(list_tags(), [&](const std::string& tag) {
      const bool cannot_move = tag.starts_with("csw-") && std::ranges::count(tagged_, tag, &Tagged::tag) > 0;
      const auto raw = cannot_move || is_cswbuilds_tag(tag, digest) ? std::nullopt : store_->get_manifest(tag);
      return raw && raw->digest() == digest;
    });
  }

  void read_tags() {
    const std::vector<std::string> tags = list_tags();
    tagged_.assign(tags.size(), {});
    parallel_for(tags.size(), concurrent_requests, [&](std::size_t i) { tagged_[i] = read_tag(tags[i]); });
    std::erase_if(tagged_, [](const Tagged& tagged) { return !tagged.tree; });
  }

  Tagged read_tag(const std::string& tag) {
    Tagged tagged{tag};
    if (const auto raw = store_->get_manifest(tag)) {
      tagged.tree = registry::ImageTree::walk(*raw, registry::manifests_of(*store_));
      tagged.is_cswbuilds =
          !raw->is_index() && tag == registry::derived_tag(raw->digest()) && was_made_by_cswbuild(*raw);
    }
    return tagged;
  }

  [[nodiscard]] Origin origin_of(const registry::ImageTree& tree) const {
    const Digest digest = tree.root.digest();
    Origin origin{.image = image_name(location_, digest), .place = place_name(location_), .digest = digest.text()};
    for (const registry::Descriptor& layer : registry::Manifest::parse(tree.root).layers) {
      origin.size += layer.size;
    }
    if (const auto stat = is_layout() ? stat_file(location_.path / "blobs/sha256" / digest.hex()) : std::nullopt) {
      origin.built = Time(std::chrono::milliseconds(stat->mtime_ns / 1'000'000));
    }
    return origin;
  }

  Location location_;
  registry::StoreOptions options_;
  bool is_users_;
  std::unique_ptr<registry::Store> store_;
  std::unique_ptr<registry::Store> remover_;
  std::vector<Tagged> tagged_;
};

}  // namespace

std::unique_ptr<Shelf> open_store_shelf(const Location& location, const registry::StoreOptions& options,
                                        bool is_users) {
  return std::make_unique<StoreShelf>(location, options, is_users);
}

std::string place_name(const Location& store) {
  Location place = store;
  place.tag.clear();
  place.digest.reset();
  place.path = store.path.empty() ? store.path : real_location(store.path);
  return place.text();
}

std::string image_name(const Location& store, const Digest& digest) {
  switch (store.kind) {
    case Location::Kind::registry:
      return fmt::format("{}@{}", place_name(store), digest.text());
    case Location::Kind::layout:
      return fmt::format("{}:{}", place_name(store), registry::derived_tag(digest));
    default:
      return place_name(store);
  }
}

}  // namespace cswbuild::history
