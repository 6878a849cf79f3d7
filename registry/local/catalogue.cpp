#include "registry/local/catalogue.h"

#include <fmt/core.h>

#include <set>

#include "registry/location.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

/// Tools put these in front of a name that has no host.
std::string_view without_implied_host(std::string_view name) {
  for (const std::string_view prefix : {"docker.io/library/", "docker.io/", "localhost/"}) {
    if (name.starts_with(prefix)) {
      return name.substr(prefix.size());
    }
  }
  return name;
}

std::string_view tag_in_name(std::string_view name) { return name.substr(name.rfind(':') + 1); }

bool is_unnamed_artifact(const Descriptor& entry) {
  // Some tools give an image its config's media type as its artifact type.
  return !entry.annotations.contains(name_annotation) && !entry.artifact_type.empty() &&
         as_oci_media_type(entry.artifact_type) != media_type::config;
}

Catalogue listings_called(const Catalogue& catalogue, std::string_view name) {
  Catalogue exact;
  Catalogue similar;
  for (const Listing& listing : catalogue) {
    if (listing.name == name) {
      exact.push_back(listing);
    } else if (without_implied_host(listing.name) == without_implied_host(name) || tag_in_name(listing.name) == name) {
      similar.push_back(listing);
    }
  }
  exact.resize(std::min<std::size_t>(exact.size(), 1));
  return exact.empty() ? similar : exact;
}

}  // namespace

Catalogue parse_catalogue(std::string index) {
  Catalogue catalogue;
  Catalogue further;
  for (Descriptor& entry : parse_index({.bytes = std::move(index)})) {
    if (!is_unnamed_artifact(entry)) {
      catalogue.push_back({entry.annotations[name_annotation], entry.digest});
      for (const std::string_view name : split(entry.annotations[other_names_annotation], " ")) {
        further.push_back({std::string(name), entry.digest});
      }
    }
  }
  append(catalogue, std::move(further));
  return catalogue;
}

std::vector<Digest> parse_artifacts(std::string index) {
  std::vector<Digest> artifacts;
  for (const Descriptor& entry : parse_index({.bytes = std::move(index)})) {
    if (is_unnamed_artifact(entry)) {
      artifacts.push_back(entry.digest);
    }
  }
  return artifacts;
}

std::vector<Descriptor> index_entries(const RawManifest& manifest, const std::vector<std::string>& names) {
  std::vector<Descriptor> entries(std::max<std::size_t>(names.size(), 1), manifest.descriptor());
  for (std::size_t i = 0; i < names.size(); ++i) {
    entries[i].annotations[name_annotation] = names[i];
  }
  return entries;
}

std::optional<Digest> find_listed(const Catalogue& catalogue, const std::string& name, const fs::path& place) {
  Catalogue fitting = listings_called(catalogue, name.empty() ? "latest" : name);
  if (fitting.empty() && name.empty()) {
    fitting = catalogue;
  }
  if (fitting.empty()) {
    return std::nullopt;
  }
  if (std::ranges::all_of(fitting, [&](const Listing& listing) { return listing.digest == fitting[0].digest; })) {
    return fitting[0].digest;
  }
  std::vector<std::string> choices;
  for (const Listing& listing : fitting) {
    choices.push_back(listing.name.empty() ? '@' + listing.digest.text() : ':' + listing.name);
  }
  throw Error(Failure::usage, fmt::format("`{}` holds more than one image", place.native()),
              fmt::format("add one of these to its name: {}", with_short_lists(quoted_list(choices), 5)));
}

std::vector<std::string> tags_listed(const Catalogue& catalogue, const Digest& digest) {
  std::set<std::string> tags;
  for (const Listing& listing : catalogue) {
    if (listing.digest == digest && is_tag(tag_in_name(listing.name))) {
      tags.emplace(tag_in_name(listing.name));
    }
  }
  return {tags.begin(), tags.end()};
}

Findings judge_for_layout(const RawManifest& manifest) {
  if (as_oci_media_type(manifest.media_type) == manifest.media_type) {
    return {};
  }
  return {{.code = Code::docker_manifest,
           .message = "the manifest keeps Docker's media type, and so its digest, but skopeo and podman may not find "
                      "such an image in an OCI layout or archive",
           .hint = "cswbuild reads it; for those tools, copy it to a registry or a `docker-archive:`"}};
}

fs::path absolute_place(const fs::path& path) {
  std::error_code error;
  auto place = fs::absolute(path);
  // Where links are on the way, only the disk knows what `..` means.
  const auto resolved = contains(place.native(), "..") ? fs::weakly_canonical(place, error) : place.lexically_normal();
  if (!error) {
    place = resolved;
  }
  return place.has_filename() ? place : place.parent_path();
}

}  // namespace cswbuild::registry
