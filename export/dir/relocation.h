#pragma once

#include "contents/scaffolding.h"
#include "support/cache/memo.h"

namespace cswbuild::exports {

// Entries keep the paths that they have in an image. The root of a tree stands for the prefix.

/// Where a tree keeps each relocated file as it was before.
constexpr std::string_view originals_folder = "opt/cswbuild/cswbuild-originals";

/// Whether an entry is a script, a `.pth` file or a part of an editable install, which may name the prefix.
bool may_name_prefix(const Entry& entry, const contents::PrefixLayout& layout);

/// Makes those entries, the links and conda's files name `root` where they name the prefix. Each file that changes is
/// kept as it was too, under another path. `environment` is null for entries that come from an image.
void relocate(Entries& entries, const contents::PrefixLayout& layout, const scanner::Environment* environment,
              const std::string& root, Memo& memo);

/// The reverse, for the entries of the tree at `root`.
Entries as_in_image(Entries entries, const std::string& root);

}  // namespace cswbuild::exports
