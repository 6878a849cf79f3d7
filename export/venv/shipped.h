#pragma once

#include "imagebuild/draft.h"
#include "imagebuild/inventory.h"

namespace cswbuild::exports {

/// What an image, a snapshot or a draft has of a venv. An added file is under `added/files` in the prefix, as a
/// snapshot keeps it.
struct ShippedFiles {
  Entries entries;                                                  ///< Sorted, and all under the prefix.
  std::string spelt_root = join_path("/", contents::image_prefix);  ///< What their text calls the prefix.
  pyspec::MinorVersion python;
  bool has_own_python = false;   ///< Whether it is a conda environment.
  std::set<std::string> edited;  ///< The hand edits, as `RECORD` spells them.
};

/// Fills in what an inventory says. The result has no entries yet.
ShippedFiles described_by(const imagebuild::Inventory& inventory);

/// The places among an image's layers of those that hold the venv and its additions.
std::vector<std::size_t> venv_layers(const imagebuild::Inventory& inventory);

/// Fetches these `layers` at once, and keeps their bytes in the empty folder `scratch`.
ShippedFiles files_of_image(const registry::Image& image, const imagebuild::Inventory& inventory,
                            const std::vector<std::size_t>& layers, const fs::path& scratch, Workspace& workspace);

ShippedFiles files_of_snapshot(const fs::path& snapshot, unsigned jobs);

/// A draft has no bytecode, so neither has the result.
ShippedFiles files_of_draft(const imagebuild::Draft& draft, const imagebuild::Inventory& inventory);

}  // namespace cswbuild::exports
