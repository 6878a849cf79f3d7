#pragma once

#include "export/sif/format.h"
#include "imagebuild/draft.h"

namespace cswbuild::exports {

/// A SIF that can be a base: its root is a squashfs, and it has no overlay.
struct SifBase {
  File file;
  SifTable table;
  SifPartition root;

  static SifBase open(const fs::path& path);

  /// Whether a copy of it can have one more.
  [[nodiscard]] bool takes_a_partition() const { return !table.is_signed() && !table.is_full(); }
};

/// Its `image` has a config and no layers. The filesystem is read once for each state of the file.
base::Base read_sif_base(const fs::path& path, const pyspec::Target& venv, Cache& cache);

}  // namespace cswbuild::exports
