#pragma once

#include "export/dir/record.h"
#include "imagebuild/draft.h"

namespace cswbuild::exports {

// An image and a snapshot are two forms of one draft, so either can be read back as that, and written as the other.

/// Its entries include their bytecode.
struct FinishedDraft {
  imagebuild::Draft draft;
  contents::PrefixLayout layout;
  imagebuild::Inventory inventory;
};

/// What a snapshot and its parts have in common with an image, sorted. Added files are still where a snapshot keeps
/// them.
Entries entries_of_snapshot(const fs::path& snapshot, unsigned jobs);

/// `epoch` is the date that the image will give its files.
FinishedDraft draft_of_snapshot(const fs::path& snapshot, base::Base base, std::int64_t epoch, unsigned jobs);

/// The draft's base is the whole image. The entries' bytes are kept in `scratch`.
FinishedDraft draft_of_image(const registry::Image& image, imagebuild::Inventory inventory, const fs::path& scratch,
                             Workspace& workspace);

}  // namespace cswbuild::exports
