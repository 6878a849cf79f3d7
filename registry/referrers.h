#pragma once

#include <string>
#include <vector>

#include "registry/store.h"

namespace cswbuild::registry {

/// A document that is to be attached to an image.
struct Attachment {
  Referrer referrer;
  std::vector<Blob> blobs;

  /// The same bytes about the same subject give the same digest.
  static Attachment of(std::string_view media_type, const std::string& file_name, std::string bytes,
                       const RawManifest& subject);
};

/// What refers to one of `subjects`, then what refers to that, and so on.
Referrers find_referrers(Store& store, std::vector<Digest> subjects);

/// The same for a command that is of use without them: if they cannot be read, there are none, and a warning.
Referrers find_referrers_or_warn(Store& store, std::vector<Digest> subjects, Findings& findings);

/// Takes an image out of a registry, and then all that refers to it. Its blobs stay until the registry collects them.
void remove_with_referrers(Store& store, const Digest& image);

// A registry without the referrers API has them in an index that clients keep, under the tag `sha256-<hex>`.

bool is_referrers_tag(std::string_view tag);
std::vector<Digest> read_referrers_tag(Store& store, const Digest& subject);
void add_to_referrers_tag(Store& store, const Referrer& referrer);

}  // namespace cswbuild::registry
