#include "pipeline/stored_size.h"

#include <fmt/core.h>

#include "export/dir/record.h"
#include "export/dir/tree.h"
#include "history/history.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

constexpr std::uint64_t notable_size = 20'000'000'000;

std::uint64_t stored_size(const history::History& history) {
  std::uint64_t of_sifs = 0;
  std::uint64_t of_snapshots = 0;
  std::set<fs::path> snapshots;
  for (const history::Record& record : history.records()) {
    const history::ImageInfo info = record.info.value_or(history::ImageInfo());
    const registry::Location& image = info.image;
    if (image.kind == registry::Location::Kind::sif && record.was_built_here()) {
      of_sifs += stat_file(image.path).value_or(FileStat()).size;
    } else if (image.kind == registry::Location::Kind::snapshot) {
      of_snapshots += info.size * 2;  // That size leaves out the bytecode.
      snapshots.insert(image.path);
    }
  }
  if (of_sifs + of_snapshots <= notable_size) {
    return of_sifs + of_snapshots;  // It is not worth reading the manifests to learn how much the snapshots share.
  }
  std::set<fs::path> trees = snapshots;
  for (const fs::path& snapshot : snapshots) {
    std::ranges::copy(exports::parts_of(snapshot), std::inserter(trees, trees.end()));
  }
  return of_sifs + exports::size_of_trees(trees);
}

}  // namespace

Findings check_stored_size(const std::optional<fs::path>& history_folder) {
  std::uint64_t size = 0;
  try {
    size = history_folder ? stored_size(history::History(*history_folder)) : 0;
  } catch (const Error&) {
    return {};  // The logbook has warned of a history that cannot be used.
  }
  if (size <= notable_size) {
    return {};
  }
  return {{.code = Code::storage_grows,
           .message = fmt::format("your snapshots and SIFs take {}", human_size(size)),
           .hint = "`cswbuild images prune` removes the old ones that no job needs"}};
}

}  // namespace cswbuild::pipeline
