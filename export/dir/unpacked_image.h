#pragma once

#include "base/image/root_filesystem.h"
#include "support/archive/member.h"
#include "support/workspace.h"

namespace cswbuild::exports {

/// An image whose layers have been read once, side by side, into a scratch folder.
class UnpackedImage {
 public:
  /// Of the first `base_layers`, only what a snapshot is likely to need takes room in `scratch`.
  UnpackedImage(const registry::Image& image, std::size_t base_layers, const fs::path& scratch, Workspace& workspace);

  /// Lays the layers over `tree`, which is empty.
  void list_files(base::RootFilesystem& tree) const;

  /// The entry, at `path`, of a file that `list_files` gave.
  [[nodiscard]] Entry entry_of(const base::ImageFile& file, std::string path) const;

 private:
  struct Member {
    ArchiveMember header;
    Entry entry;
  };

  std::vector<std::vector<Member>> layers_;
};

}  // namespace cswbuild::exports
