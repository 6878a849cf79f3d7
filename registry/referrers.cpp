#include "registry/referrers.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "registry/image_tree.h"
#include "support/held.h"

namespace cswbuild::registry {
namespace {

std::string referrers_tag(const Digest& subject) { return "sha256-" + subject.hex(); }

/// A list may outlive a manifest that was deleted.
std::optional<Referrer> read_referrer(Store& store, const Digest& digest) {
  auto manifest = store.get_manifest(digest.text());
  return manifest ? Referrer::parse(std::move(*manifest)) : std::nullopt;
}

}  // namespace

Attachment Attachment::of(std::string_view media_type, const std::string& file_name, std::string bytes,
                          const RawManifest& subject) {
  Blob config = Blob::of(media_type::empty, "{}");
  Blob document = Blob::of(media_type, std::move(bytes));
  document.descriptor.annotations["org.opencontainers.image.title"] = file_name;
  const Manifest manifest{.config = config.descriptor,
                          .layers = {document.descriptor},
                          .artifact_type = std::string(media_type),
                          .subject = subject.descriptor()};
  return {held(Referrer::parse(manifest.serialise())), {std::move(config), std::move(document)}};
}

Referrers find_referrers(Store& store, std::vector<Digest> subjects) {
  Referrers referrers;
  std::set<Digest> seen(subjects.begin(), subjects.end());
  std::map<Digest, std::optional<Referrer>> candidates;  // A layout lists the same ones for every subject.
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    for (const Digest& digest : store.list_referrers(subjects[i])) {
      if (!candidates.contains(digest)) {
        candidates[digest] = read_referrer(store, digest);
      }
      const std::optional<Referrer>& candidate = candidates.at(digest);
      if (candidate && candidate->subject == subjects[i] && seen.insert(digest).second) {
        referrers.push_back(*candidate);
        subjects.push_back(digest);
      }
      if (referrers.size() > ImageTree::max_manifests) {
        throw Error::malformed(fmt::format("more than {} manifests refer to it", ImageTree::max_manifests));
      }
    }
  }
  return referrers;
}

Referrers find_referrers_or_warn(Store& store, std::vector<Digest> subjects, Findings& findings) {
  try {
    return find_referrers(store, std::move(subjects));
  } catch (const Error& error) {
    findings.push_back(
        {.code = Code::referrers_unread,
         .message = fmt::format("whatever is attached to the image, such as an SBOM, is left out: {}", error.what()),
         .hint = "the image itself is not affected; if you need what is attached, try again or tell whoever keeps it"});
    return {};
  }
}

bool is_referrers_tag(std::string_view tag) {
  return tag.starts_with("sha256-") && tag.size() == 71 && tag.find_first_not_of("0123456789abcdef", 7) == tag.npos;
}

std::vector<Digest> read_referrers_tag(Store& store, const Digest& subject) {
  std::vector<Digest> digests;
  if (const auto index = store.get_manifest(referrers_tag(subject)); index && index->is_index()) {
    std::ranges::transform(parse_index(*index), std::back_inserter(digests), &Descriptor::digest);
  }
  return digests;
}

void add_to_referrers_tag(Store& store, const Referrer& referrer) {
  // A tag cannot be locked, so another client's write may undo ours: each write is read back.
  constexpr int most_writes = 3;
  const std::string tag = referrers_tag(referrer.subject);
  for (int writes = 0;; ++writes) {
    const RawManifest index = store.get_manifest(tag).value_or(RawManifest::of(std::string(empty_index)));
    if (!index.is_index()) {
      throw Error(Failure::unfinished, fmt::format("the tag `{}` is taken by an image", tag));
    }
    if (std::ranges::count(parse_index(index), referrer.listing.digest, &Descriptor::digest) > 0) {
      return;
    }
    if (writes == most_writes) {
      throw Error(Failure::unfinished, fmt::format("another client keeps replacing the tag `{}`", tag));
    }
    store.put_manifest({index.media_type, with_entries(index.bytes, {referrer.listing})}, {tag}, {});
  }
}

void remove_with_referrers(Store& store, const Digest& image) {
  std::vector<Digest> going{image};
  for (const Referrer& referrer : find_referrers(store, {image})) {
    going.push_back(referrer.listing.digest);
  }
  for (const Digest& digest : going) {
    store.remove_manifest(digest);
    if (const auto list = store.get_manifest(referrers_tag(digest))) {
      store.remove_manifest(list->digest());
    }
  }
}

}  // namespace cswbuild::registry
