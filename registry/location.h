#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "registry/oci.h"
#include "support/error.h"

namespace cswbuild::registry {

/// Where an image is or will be: `HOST[:PORT]/REPO[:TAG][@DIGEST]`, with or without `docker://`, or `oci:DIR[:TAG]`.
struct Location {
  enum class Kind { registry, layout };

  Kind kind = Kind::registry;
  std::string host;  ///< These two for a registry.
  std::string repository;
  fs::path path;  ///< This for the others.
  std::string tag;
  std::optional<Digest> digest;

  /// A malformed one is a usage error that says which part is wrong.
  static Location parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

/// A usage error unless a registry would take this tag.
void validate_tag(std::string_view tag);

}  // namespace cswbuild::registry
