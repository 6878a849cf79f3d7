#pragma once

#include "contents/bytecode/bytecode.h"
#include "export/content_key.h"

namespace cswbuild::exports {

/// A file that is missing, or lacks the size or the date that it was written with. Only the manifest is read.
std::optional<std::string> find_damage(const fs::path& snapshot, std::int64_t epoch, unsigned jobs);

/// No file of a snapshot has any of these in its mode, since snapshots share their files.
constexpr unsigned write_bits = 0222;

struct Tally {
  std::size_t written_files = 0;
  std::uint64_t written_bytes = 0;
  std::size_t linked_files = 0;
};

/// Makes `snapshot` appear in `folder` by one rename, with the sorted `entries` and their bytecode. What the current
/// snapshot has already is hard-linked.
Tally write_snapshot(const fs::path& snapshot, const fs::path& folder, const Entries& entries,
                     contents::Bytecode& bytecode, const Stamp& stamp, Workspace& workspace);

}  // namespace cswbuild::exports
