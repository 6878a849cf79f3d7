#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "registry/oci.h"
#include "support/error.h"

namespace cswbuild::registry {

/// Where an image is or will be: `HOST[:PORT]/REPO[:TAG][@DIGEST]`, with or without `docker://`,
/// `oci:DIR[:TAG]`, `oci-archive:FILE[:[REPO:]TAG]`, `docker-archive:FILE[:REPO[:TAG]]`, `sif:FILE`, or `dir:DIR` for
/// a snapshot or a folder of snapshots.
struct Location {
  enum class Kind { registry, layout, oci_archive, docker_archive, sif, snapshot };

  Kind kind = Kind::registry;
  std::string host;        ///< For a registry.
  std::string repository;  ///< In an archive it is optional, and includes any host.
  fs::path path;           ///< For all but a registry.
  std::string tag;
  std::optional<Digest> digest;

  /// A malformed one is a usage error that says which part is wrong.
  static Location parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  /// What a text is meant to name, by its prefix alone.
  static Kind kind_named_by(std::string_view text);

  static Location of_sif(fs::path file) { return {.kind = Kind::sif, .path = std::move(file)}; }
  static Location of_snapshot(fs::path folder) { return {.kind = Kind::snapshot, .path = std::move(folder)}; }

  [[nodiscard]] bool is_registry() const { return kind == Kind::registry; }
  [[nodiscard]] bool is_archive() const { return kind == Kind::oci_archive || kind == Kind::docker_archive; }

  /// Whether it has blobs and manifests, so that it opens as a `Store`.
  [[nodiscard]] bool is_store() const { return kind != Kind::sif && kind != Kind::snapshot; }

  auto operator<=>(const Location&) const = default;
};

/// `REPO[:TAG]` with the host that Docker takes for granted: "worker:1" gives "docker.io/library/worker:1".
std::string qualified_name(std::string_view name);

bool is_tag(std::string_view text);

/// A usage error unless a registry would take this tag.
void validate_tag(std::string_view tag);

}  // namespace cswbuild::registry
