#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "registry/image_tree.h"
#include "registry/location.h"
#include "registry/oci.h"
#include "support/finding.h"
#include "support/http/url.h"

namespace cswbuild::registry {

/// A blob, and a way to get its bytes should a store need them.
struct Blob {
  Descriptor descriptor;
  Opener open;
  std::optional<Location> home;  ///< Where it is stored already, so that a registry can mount it from there.
  bool is_lasting = false;       ///< `open` works until the manifest is put, so a store may wait until then to call it.

  static Blob of(std::string_view media_type, std::string bytes);
};

/// How a blob came to be in a store.
enum class Transfer { present, mounted, uploaded };

/// Holds images: one repository of a registry, an OCI layout or an archive. Safe to share between threads.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// Fails now, before any work is done, if the store cannot be reached or refuses the login.
  virtual void connect() = 0;

  virtual bool has_blob(const Descriptor& descriptor) = 0;

  /// Mounts or uploads, without asking first. A blob whose bytes do not match its descriptor is never stored.
  virtual Transfer put_blob(const Blob& blob) = 0;

  /// The reader is `verified`.
  virtual std::unique_ptr<Reader> open_blob(const Descriptor& descriptor) = 0;

  /// By tag or by digest. An empty one means `latest`, or a layout's only image.
  virtual std::optional<RawManifest> get_manifest(const std::string& reference) = 0;

  /// Makes the image visible, under its digest and each tag. No tag leads to it before its `referrers` are attached.
  /// All their blobs must be there already: a store that has lost one answers with an error whose code is
  /// `blob-missing`. The code is `referrer-refused` where a registry does not take a referrer.
  virtual void put_manifest(const RawManifest& manifest, const std::vector<std::string>& tags,
                            const Referrers& referrers) = 0;

  /// The manifests that may refer to `subject`. `find_referrers` reads them, and keeps those that do.
  virtual std::vector<Digest> list_referrers(const Digest& /*subject*/) { return {}; }

  /// Stores a manifest that an index is about to list.
  virtual void put_child_manifest(const RawManifest& manifest) { put_manifest(manifest, {}, {}); }

  /// What a tag leads to. A registry is asked in a way that does not count as a pull.
  virtual std::optional<Digest> find_digest(const std::string& tag) {
    const auto manifest = get_manifest(tag);
    return manifest ? std::optional(manifest->digest()) : std::nullopt;
  }

  /// Takes a manifest and its tags out of a registry. One that is gone already is no error.
  virtual void remove_manifest(const Digest& /*digest*/) {
    throw Error(Failure::usage, "only a registry removes a manifest");
  }

  /// All the tags of a registry's repository; none where that does not exist. Other stores list none.
  virtual std::vector<std::string> list_tags() { return {}; }

  /// The tags that a layout or an archive has for an image. A registry is not asked.
  virtual std::vector<std::string> tags_of(const Digest& /*digest*/) { return {}; }

  /// What the format could not keep of the image that was last read or put.
  [[nodiscard]] virtual Findings findings() const { return {}; }

  /// The text by which podman and skopeo find an image here: `HOST/REPO@sha256:...`, `oci:DIR:TAG` and so on.
  [[nodiscard]] virtual std::string image_name(const Digest& digest, const std::string& tag) const = 0;
};

/// A store may collect a blob after it has said that it has it. Then `publish` runs once more.
template <class Publish>
auto again_if_blob_missing(const Publish& publish) {
  try {
    return publish();
  } catch (const Error& error) {
    if (error.code() != Code::blob_missing) {
      throw;
    }
    return publish();
  }
}

enum class Access { pull, push };

struct StoreOptions {
  Access access = Access::pull;
  std::vector<fs::path> ca_certs;
  std::string ca_pem;                   ///< More roots to trust, as text.
  std::optional<fs::path> client_cert;  ///< Outranks `certs.d`.
  std::optional<fs::path> client_key;   ///< Unset where the certificate's file holds it.
  bool verify_tls = true;
  bool plain_http = false;
  /// For no byte in either direction. A registry may take minutes to move a large blob into its storage.
  std::chrono::seconds timeout = std::chrono::minutes(2);
  int retries = 3;
  std::optional<Credentials> credentials;  ///< Outranks the auth files.
};

/// For `ImageTree::walk`. The store must outlive it.
FindManifest manifests_of(Store& store);

/// The manifest or index at `location`. If there is none, that is a usage error.
RawManifest require_manifest(Store& store, const Location& location);

/// The entry of an index for `platform`, or the first real image if there is none such.
Descriptor choose_platform(const std::vector<Descriptor>& entries, const Platform& platform);

/// The tag that every published image gets: "csw-" and the start of its digest.
std::string derived_tag(const Digest& digest);

/// Whether it has the form of a `derived_tag`.
bool is_derived_tag(std::string_view tag);

/// Whether it has the form of one of cswbuild's records in a repository, such as a claim, which are not images.
bool is_bookkeeping_tag(std::string_view tag);

/// One platform's image in some store.
struct Image {
  std::shared_ptr<Store> store;
  Location location;
  RawManifest raw_manifest;
  Manifest manifest;
  ImageConfig config;

  [[nodiscard]] Blob blob(const Descriptor& descriptor) const;
};

}  // namespace cswbuild::registry
