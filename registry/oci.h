#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/stream.h"

namespace cswbuild::registry {

namespace media_type {
constexpr std::string_view manifest = "application/vnd.oci.image.manifest.v1+json";
constexpr std::string_view index = "application/vnd.oci.image.index.v1+json";
constexpr std::string_view config = "application/vnd.oci.image.config.v1+json";
constexpr std::string_view empty = "application/vnd.oci.empty.v1+json";
constexpr std::string_view tar_layer = "application/vnd.oci.image.layer.v1.tar";
constexpr std::string_view gzip_layer = "application/vnd.oci.image.layer.v1.tar+gzip";
constexpr std::string_view zstd_layer = "application/vnd.oci.image.layer.v1.tar+zstd";
constexpr std::string_view docker_manifest = "application/vnd.docker.distribution.manifest.v2+json";
constexpr std::string_view docker_index = "application/vnd.docker.distribution.manifest.list.v2+json";
}  // namespace media_type

/// The OCI name of a Docker media type; any other as it is. The bytes are the same under either.
std::string as_oci_media_type(std::string_view type);

/// "sha256:" and 64 lower-case hex digits, so it is safe in a path and in a URL.
class Digest {
 public:
  Digest() = default;
  static Digest parse(std::string_view text);
  static Digest of(std::string_view bytes);
  static Digest from_sha256(std::string_view raw_hash);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::string hex() const { return text_.substr(text_.find(':') + 1); }
  auto operator<=>(const Digest&) const = default;

 private:
  std::string text_;
};

using Annotations = std::map<std::string, std::string>;

constexpr const char* name_annotation = "org.opencontainers.image.ref.name";

/// Seconds since 1970 as OCI writes a date: "2000-01-01T00:00:00Z".
std::string rfc3339(std::int64_t seconds);

struct Platform {
  std::string os = "linux";
  std::string architecture;  ///< As Go says it: "amd64".
  std::string variant;

  /// From what `uname -m` says.
  static Platform of_machine(std::string_view machine);
  static Platform of_this_machine();
  bool operator==(const Platform&) const = default;
};

struct Descriptor {
  std::string media_type;
  Digest digest;
  std::uint64_t size = 0;
  Annotations annotations;
  std::optional<Platform> platform;
  std::string artifact_type;  ///< Set where it leads to something that is no image, such as an SBOM.
};

/// A manifest or an index, byte for byte as it is stored. Its digest never depends on writing it again.
struct RawManifest {
  std::string media_type;
  std::string bytes;

  static constexpr std::uint64_t max_size = 4 * MiB;

  /// The media type is the one that the bytes state, else the one that their shape implies.
  static RawManifest of(std::string bytes);

  [[nodiscard]] Digest digest() const { return Digest::of(bytes); }
  [[nodiscard]] bool is_index() const { return as_oci_media_type(media_type) == media_type::index; }
  [[nodiscard]] Descriptor descriptor() const { return {media_type, digest(), bytes.size()}; }
};

struct Manifest {
  Descriptor config;
  std::vector<Descriptor> layers;
  Annotations annotations;
  std::string artifact_type;  ///< These two are set for a referrer alone.
  std::optional<Descriptor> subject;

  static Manifest parse(const RawManifest& raw);

  /// Always as an OCI manifest, with OCI media types throughout.
  [[nodiscard]] RawManifest serialise() const;
};

/// The manifests that an index lists, in its order.
std::vector<Descriptor> parse_index(const RawManifest& raw);

constexpr std::string_view empty_index =
    R"({"manifests":[],"mediaType":"application/vnd.oci.image.index.v1+json","schemaVersion":2})";

/// The text of an index with `entries` in it. One with a `name_annotation` takes the place of another of that name; one
/// without is left out if its digest is listed already. What other tools have written in the index stays.
std::string with_entries(std::string_view index, const std::vector<Descriptor>& entries);

/// An index that lists `entries`.
RawManifest make_index(const std::vector<Descriptor>& entries, const Annotations& annotations);

/// A manifest or an index that is about another, its subject: an SBOM, a signature.
struct Referrer {
  RawManifest manifest;
  Digest subject;
  Descriptor listing;  ///< As a list of referrers has it, with the artifact's type and its annotations.

  /// Nothing if it has no subject.
  static std::optional<Referrer> parse(RawManifest manifest);
};

using Referrers = std::vector<Referrer>;

/// An image's config. Fields that are not named here pass from `parse` to `serialise` untouched.
struct ImageConfig {
  Platform platform;
  std::vector<std::string> environment;  ///< "PATH=/usr/bin".
  std::vector<std::string> command;
  Annotations labels;
  std::vector<Digest> diff_ids;
  std::string other_fields = "{}";  ///< As JSON, with the history.

  static constexpr std::uint64_t max_size = 16 * MiB;

  static ImageConfig parse(std::string_view bytes);

  /// Adds a layer's `diff_id` and its line of history.
  void add_layer(const Digest& diff_id, std::string_view created_by, std::int64_t created);
  [[nodiscard]] std::string serialise() const;
};

/// Checks the size as it goes, and the digest at the end. A mismatch is an error with the code `digest-mismatch`.
std::unique_ptr<Reader> verified(std::unique_ptr<Reader> reader, const Descriptor& expected, std::string_view source);

}  // namespace cswbuild::registry
