#include "history/tag_survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "registry/referrers.h"
#include "support/lookup.h"
#include "support/threads/parallel.h"

namespace cswbuild::history {
namespace {

using registry::Digest;

/// What cswbuild cannot parse is another tool's, and is left alone.
TagSurvey::Facts facts_about(const registry::RawManifest& raw, registry::Store& store) {
  TagSurvey::Facts facts{raw.digest().text()};
  try {
    const auto tree = registry::ImageTree::walk(raw, registry::manifests_of(store));
    facts.is_cswbuilds = was_made_by_cswbuild(raw);
    for (const registry::RawManifest& child : tree.children) {
      facts.children.push_back(child.digest().text());
    }
    for (const registry::Descriptor& layer : tree.layers) {
      facts.layer_bytes += layer.size;
    }
    for (const registry::Descriptor& blob : tree.blobs()) {
      facts.blobs[blob.digest.text()] = blob.size;
    }
  } catch (const Error& error) {
    if (error.code() != Code::malformed) {
      throw;
    }
  }
  return facts;
}

/// The memo knows a manifest by its derived tag. Nothing is remembered of one that has gone since it was listed.
std::optional<TagSurvey::Facts> recall_facts(registry::Store& store, const Location& place,
                                             const std::string& derived_tag, const std::string& reference, Memo& memo) {
  try {
    return memo.get<TagSurvey::Facts>(derived_tag, Fingerprint::of(place.text()), [&] {
      const auto raw = store.get_manifest(reference);
      if (!raw) {
        throw Error(Failure::unfinished, "the manifest is gone", {}, Code::blob_missing);
      }
      return facts_about(*raw, store);
    });
  } catch (const Error& error) {
    if (error.code() != Code::blob_missing) {
      throw;
    }
    return std::nullopt;
  }
}

std::optional<TagSurvey::Facts> follow_tag(registry::Store& store, const Location& place, const registry::Listing& tag,
                                           Memo& memo) {
  const bool is_known = !tag.digest.text().empty();
  if (!is_known && registry::is_derived_tag(tag.name)) {
    auto facts = recall_facts(store, place, tag.name, tag.name, memo);
    if (!facts || registry::derived_tag(Digest::parse(facts->digest)) == tag.name) {
      return facts;
    }
  }
  const auto digest = is_known ? tag.digest : store.find_digest(tag.name);
  return digest ? recall_facts(store, place, registry::derived_tag(*digest), digest->text(), memo) : std::nullopt;
}

}  // namespace

bool was_made_by_cswbuild(const registry::RawManifest& raw) {
  const registry::Annotations annotations =
      raw.is_index() ? registry::Annotations() : registry::Manifest::parse(raw).annotations;
  const std::string* description = value_at(annotations, "org.opencontainers.image.description");
  return description != nullptr && description->ends_with("made by cswbuild");
}

bool is_cswbuilds_tag(std::string_view tag, const Digest& digest) {
  return tag == registry::derived_tag(digest) ||
         (tag.starts_with("venv-") && registry::is_derived_tag(fmt::format("csw{}", tag.substr(4))));
}

TagSurvey::TagSurvey(registry::Store& store, Location place, registry::Catalogue tags, Place::Tags depth, Memo& memo,
                     Progress& progress)
    : place_(std::move(place)) {
  std::erase_if(tags, [&](const registry::Listing& tag) {
    return registry::is_referrers_tag(tag.name) || registry::is_bookkeeping_tag(tag.name) ||
           (depth == Place::Tags::ignored && !registry::is_derived_tag(tag.name));
  });
  std::vector<std::optional<Facts>> found(tags.size());
  progress.images += tags.size();
  parallel_for(tags.size(), concurrent_requests, [&](std::size_t i) {
    found[i] = follow_tag(store, place_, tags[i], memo);
    ++progress.images_done;
  });
  for (std::size_t i = 0; i < tags.size(); ++i) {
    if (auto& facts = found[i]) {
      // An entry of a layout may have no name.
      by_tag_.emplace(tags[i].name.empty() ? "@" + facts->digest : tags[i].name, *std::move(facts));
    }
  }
}

std::vector<StoredImage> TagSurvey::images() const {
  std::map<std::string, StoredImage> by_digest;
  for (const auto& [tag, facts] : by_tag_) {
    const Digest digest = Digest::parse(facts.digest);
    if (facts.is_cswbuilds && tag == registry::derived_tag(digest)) {
      by_digest[facts.digest].info = {
          .image = image_in(place_, digest), .place = place_, .digest = facts.digest, .size = facts.layer_bytes};
    }
  }
  const auto keep = [&](const std::string& digest, const std::string& name) {
    if (const auto image = by_digest.find(digest); image != by_digest.end() && image->second.kept_by.empty()) {
      image->second.kept_by = name;
    }
  };
  for (const auto& [tag, facts] : by_tag_) {
    if (!is_cswbuilds_tag(tag, Digest::parse(facts.digest))) {
      keep(facts.digest, fmt::format("the tag `{}`", tag));
    } else if (by_digest.contains(facts.digest)) {
      by_digest[facts.digest].aliases.push_back(tag);
    }
    for (const std::string& child : facts.children) {
      keep(child, fmt::format("the index `{}`", tag));
    }
  }
  std::vector<StoredImage> images;
  std::ranges::transform(by_digest, std::back_inserter(images), [](auto& each) { return std::move(each.second); });
  return images;
}

std::uint64_t TagSurvey::bytes_only_in(const std::set<Location>& images) const {
  std::set<std::string> keys;
  std::ranges::transform(images, std::inserter(keys, keys.end()), key_of);
  std::map<std::string_view, std::uint64_t> freed;
  for (const bool goes : {true, false}) {
    for (const auto& [tag, facts] : by_tag_) {
      if (keys.contains(registry::derived_tag(Digest::parse(facts.digest))) == goes) {
        for (const auto& [blob, size] : facts.blobs) {
          freed[blob] = goes ? size : 0;
        }
      }
    }
  }
  std::uint64_t bytes = 0;
  std::ranges::for_each(freed, [&](const auto& blob) { bytes += blob.second; });
  return bytes;
}

bool TagSurvey::has_foreign_images() const {
  return std::ranges::any_of(by_tag_, [](const auto& tagged) { return !tagged.second.is_cswbuilds; });
}

}  // namespace cswbuild::history
