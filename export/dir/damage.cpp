#include "export/dir/damage.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <vector>

#include "export/dir/manifest.h"
#include "export/dir/record.h"
#include "support/fs/path.h"
#include "support/stat_many.h"
#include "support/threads/latency.h"

namespace cswbuild::exports {
namespace {

/// Rows of a manifest, by the folder that they are in.
using RowsByFolder = std::map<std::string_view, std::vector<const Manifest::value_type*>>;

RowsByFolder rows_by_folder(const Manifest& manifest) {
  RowsByFolder folders;
  for (const Manifest::value_type& row : manifest) {
    folders[parent_of(row.first)].push_back(&row);
  }
  return folders;
}

std::optional<std::string> find_damaged_file(const fs::path& tree, const WrittenTree& written,
                                             const RowsByFolder& folders, unsigned threads) {
  std::vector<std::string> paths;
  std::vector<const ManifestRow*> rows;
  for (const auto& [folder, inside] : folders) {
    for (const Manifest::value_type* row : inside) {
      paths.push_back(join_path(tree.native(), row->first));
      rows.push_back(&row->second);
    }
  }
  const std::vector<StatAnswer> answers = stat_many(paths, threads);
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (const auto& stat = answers[i].stat;
        !stat || (stat->kind != FileKind::symlink && !written.is_as_written(*stat, *rows[i]))) {
      return paths[i];
    }
  }
  return std::nullopt;
}

struct TouchedFolders {
  RowsByFolder rows;
  Fingerprint state;  ///< It changes if one of them is touched again.
};

/// It goes by a folder's ctime, since programs that purge files put the mtime back.
TouchedFolders find_touched_folders(const fs::path& tree, const WrittenTree& written, unsigned threads) {
  TouchedFolders touched{.rows = rows_by_folder(written.manifest)};
  // The top folder is always newer than the manifest, which was put in it, so its few files are always looked at.
  RowsByFolder top;
  top.insert(touched.rows.extract(""));
  // To keep files from a purge, people touch them all, the manifest too. That leaves the top folder's mtime alone.
  const std::int64_t finished_ns = std::min(written.finished_ns, stat_path(tree).value_or(FileStat()).mtime_ns);

  std::vector<std::string_view> names;
  std::ranges::transform(touched.rows, std::back_inserter(names), &RowsByFolder::value_type::first);
  std::ranges::stable_sort(names, {}, parent_of);
  std::vector<std::string> paths;
  std::ranges::transform(names, std::back_inserter(paths),
                         [&](std::string_view name) { return join_path(tree.native(), name); });
  const std::vector<StatAnswer> answers = stat_many(paths, threads);
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const FileStat stat = answers[i].stat.value_or(FileStat());
    if (stat.kind == FileKind::directory && stat.ctime_ns <= finished_ns) {
      touched.rows.erase(names[i]);
    } else {
      touched.state = touched.state.with(Fingerprint::of_file(paths[i], stat));
    }
  }
  if (const auto damage = find_damaged_file(tree, written, top, threads)) {
    touched.rows.merge(top);
    touched.state = touched.state.with(*damage);
  }
  return touched;
}

std::vector<fs::path> with_its_parts(const fs::path& snapshot) {
  std::vector<fs::path> trees = parts_of(snapshot);
  trees.insert(trees.begin(), snapshot);
  return trees;
}

}  // namespace

std::optional<std::string> find_damage(const fs::path& tree, DamageCheck check, Memo& memo, unsigned jobs) {
  const auto written = WrittenTree::read(tree);
  if (!written) {
    return (tree / manifest_name).native();
  }
  const unsigned threads = threads_for_files_in(tree, jobs);
  if (check == DamageCheck::every_file) {
    return find_damaged_file(tree, *written, rows_by_folder(written->manifest), threads);
  }
  const TouchedFolders touched = find_touched_folders(tree, *written, threads);
  const auto look_closer = [&] { return find_damaged_file(tree, *written, touched.rows, threads); };
  // Damage that the memo knows of is looked for again, since a server's passing failure looks the same.
  const bool is_sound =
      touched.rows.empty() || memo.get<bool>("sound folders", touched.state, [&] { return !look_closer(); });
  return is_sound ? std::nullopt : look_closer();
}

std::optional<std::string> find_snapshot_damage(const fs::path& snapshot, DamageCheck check, unsigned jobs) {
  Memo memo;
  for (const fs::path& tree : with_its_parts(snapshot)) {
    if (auto damage = find_damage(tree, check, memo, jobs)) {
      return damage;
    }
  }
  return std::nullopt;
}

std::set<fs::path> find_untouched_trees(const fs::path& output, unsigned jobs) {
  std::set<fs::path> untouched;
  for (const fs::path& tree : with_its_parts(real_location(output / "current"))) {
    if (const auto written = WrittenTree::read(tree);
        written && find_touched_folders(tree, *written, jobs).rows.empty()) {
      untouched.insert(tree);
    }
  }
  return untouched;
}

}  // namespace cswbuild::exports
