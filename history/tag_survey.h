#pragma once

#include "history/place.h"
#include "registry/local/catalogue.h"

namespace cswbuild::history {

/// Its tag does not tell, since `cswbuild copy` gives that to other tools' images too.
bool was_made_by_cswbuild(const registry::RawManifest& raw);

/// Whether cswbuild gave an image this tag, and not a user: its `csw-` tag, or the `venv-` tag that `exec` moves.
bool is_cswbuilds_tag(std::string_view tag, const registry::Digest& digest);

/// What the tags of a repository or a layout lead to. A manifest never changes, so each is read once, for all runs.
class TagSurvey {
 public:
  TagSurvey() = default;

  /// A tag's digest is empty where the store must be asked for it.
  TagSurvey(registry::Store& store, Location place, registry::Catalogue tags, Place::Tags depth, Memo& memo,
            Progress& progress);

  /// Those that cswbuild made, without their claimants.
  [[nodiscard]] std::vector<StoredImage> images() const;

  [[nodiscard]] std::uint64_t bytes_only_in(const std::set<Location>& images) const;

  /// Whether any tag leads to something that cswbuild did not make.
  [[nodiscard]] bool has_foreign_images() const;

  /// What matters of a manifest or an index.
  struct Facts {
    std::string digest;
    bool is_cswbuilds = false;
    std::uint64_t layer_bytes = 0;
    std::vector<std::string> children;           ///< The digests of the manifests that an index lists.
    std::map<std::string, std::uint64_t> blobs;  ///< Their sizes.
  };

 private:
  Location place_;
  std::map<std::string, Facts> by_tag_;
};

}  // namespace cswbuild::history
