#pragma once

#include <map>
#include <string>

#include "registry/image_tree.h"
#include "registry/local/catalogue.h"
#include "registry/local/tar_file.h"
#include "registry/location.h"

namespace cswbuild::registry {

/// "blobs/sha256/...".
std::string blob_member(const Digest& digest);

/// The images in an `oci-archive` or a `docker-archive`. Safe to share between threads.
class ArchiveContents {
 public:
  /// Errors with the code `malformed` leave it to the caller to name the file.
  ArchiveContents(const fs::path& path, Location::Kind kind);

  [[nodiscard]] const TarFile& tar() const { return tar_; }
  [[nodiscard]] const Catalogue& catalogue() const { return catalogue_; }
  [[nodiscard]] const std::vector<Digest>& artifacts() const { return artifacts_; }
  [[nodiscard]] bool has_blob(const Descriptor& descriptor) const;
  [[nodiscard]] std::unique_ptr<Reader> open_blob(const Descriptor& descriptor) const;
  [[nodiscard]] std::optional<RawManifest> find_manifest(const Digest& digest) const;

  /// Whether the archive holds no manifest for this image, so that one was made for it.
  [[nodiscard]] bool is_reconstructed(const Digest& digest) const { return reconstructed_.contains(digest); }

 private:
  struct SavedImage;

  void list_saved_images(const Catalogue& layout);
  [[nodiscard]] ImageTree tree_of(RawManifest root) const;
  [[nodiscard]] bool is_whole(const ImageTree& tree) const;
  [[nodiscard]] std::map<Digest, Digest> whole_images_by_config(const Catalogue& layout) const;
  Digest reconstruct(const SavedImage& image, const std::string& config);
  [[nodiscard]] Descriptor describe_layer(const std::string& member, const Digest& diff_id) const;
  [[nodiscard]] std::string member_of(const Digest& digest) const;

  fs::path path_;
  TarFile tar_;
  Catalogue catalogue_;
  std::vector<Digest> artifacts_;
  std::map<Digest, RawManifest> reconstructed_;
  std::map<Digest, std::string> legacy_members_;
};

}  // namespace cswbuild::registry
