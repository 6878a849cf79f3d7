#pragma once

#include "contents/scaffolding.h"
#include "imagebuild/inventory.h"

namespace cswbuild::exports {

constexpr std::string_view record_name = "cswbuild-snapshot.json";

/// The folder of a snapshot that is first on Python's path. It holds the `sitecustomize.py` that sets up the rest.
constexpr std::string_view startup_folder = "cswbuild-startup";

/// The folder of a snapshot that has a link to each part that it shares.
constexpr std::string_view part_links_folder = "cswbuild-parts";

/// What a snapshot's inventory has as its base.
constexpr std::string_view no_base = "none";

/// What a snapshot says of itself. Paths in it are relative to the snapshot.
struct SnapshotRecord {
  contents::PrefixLayout layout;
  std::vector<std::string> python_paths;           ///< In the order in which Python is to search them.
  std::map<std::string, std::string> placements;   ///< For each path on the workers, what of the snapshot goes there.
  std::optional<imagebuild::Inventory> inventory;  ///< A snapshot of version 1 has none, and only its Python paths.

  [[nodiscard]] std::string serialise() const;
  static SnapshotRecord parse(std::string_view text);
};

/// Whether this is the folder of one snapshot, of any version.
bool is_snapshot(const fs::path& folder);

/// `snapshot` has no link in it.
SnapshotRecord read_record(const fs::path& snapshot);

/// The trees that a snapshot shares with others.
std::vector<fs::path> parts_of(const fs::path& snapshot);

}  // namespace cswbuild::exports
