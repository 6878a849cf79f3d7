#pragma once

#include <optional>
#include <string>
#include <vector>

#include "registry/oci.h"
#include "support/error.h"
#include "support/finding.h"

namespace cswbuild::registry {

// What layouts and archives share: a list of named images, and a place on disk.

constexpr std::string_view layout_marker = R"({"imageLayoutVersion":"1.0.0"})";
constexpr std::uint64_t max_catalogue_size = 64 * MiB;

/// On an entry of an `index.json`: the image's further names, between spaces.
constexpr const char* other_names_annotation = "cswbuild.other-names.v1";

/// One name of one image.
struct Listing {
  std::string name;  ///< "TAG", "REPO:TAG" or empty.
  Digest digest;
};

using Catalogue = std::vector<Listing>;

/// The images in the text of an `index.json`.
Catalogue parse_catalogue(std::string index);

/// The rest of what it lists: artifacts without a name, as referrers are.
std::vector<Digest> parse_artifacts(std::string index);

/// The entries that make a manifest known in an `index.json`: one for each name, or else one without.
std::vector<Descriptor> index_entries(const RawManifest& manifest, const std::vector<std::string>& names);

/// The image called `name`; a tag alone also finds `REPO:TAG`. No name means `latest`, or the only image.
/// It is a usage error about `place` if several fit.
std::optional<Digest> find_listed(const Catalogue& catalogue, const std::string& name, const fs::path& place);

std::vector<std::string> tags_listed(const Catalogue& catalogue, const Digest& digest);

/// A warning if podman and skopeo would overlook this manifest in an `index.json`.
Findings judge_for_layout(const RawManifest& manifest);

/// Absolute, with no `..` and no slash at the end.
fs::path absolute_place(const fs::path& path);

}  // namespace cswbuild::registry
