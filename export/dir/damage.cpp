#include "export/dir/damage.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>

#include <algorithm>
#include <chrono>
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

/// The folders of a tree, as its server has them now.
struct AskedFolders {
  std::vector<std::string_view> names;
  std::vector<std::string> paths;
  std::vector<StatAnswer> answers;
};

AskedFolders ask_about_folders(const fs::path& tree, const RowsByFolder& folders, unsigned threads) {
  AskedFolders asked;
  std::ranges::transform(folders, std::back_inserter(asked.names), &RowsByFolder::value_type::first);
  std::ranges::stable_sort(asked.names, {}, parent_of);
  std::ranges::transform(asked.names, std::back_inserter(asked.paths),
                         [&](std::string_view name) { return join_path(tree.native(), name.empty() ? "." : name); });
  asked.answers = stat_many(asked.paths, threads);
  return asked;
}

/// Gives a folder a new ctime, so that every later check looks at its files. Only its owner may set its mode, but a
/// colleague who can write in it may set its date.
void touch_folder(const fs::path& folder) {
  if (const auto stat = stat_path(folder); stat && ::chmod(folder.c_str(), stat->mode) != 0) {
    ::utimensat(AT_FDCWD, folder.c_str(), nullptr, 0);
  }
}

std::optional<std::string> check_every_file(const fs::path& tree, const WrittenTree& written, unsigned threads) {
  const RowsByFolder folders = rows_by_folder(written.manifest);
  // Until it has asked about a folder, an NFS client still finds a name there that another client has removed.
  ask_about_folders(tree, folders, threads);
  auto damage = find_damaged_file(tree, written, folders, threads);
  if (damage) {
    touch_folder(parent_of(*damage));
  }
  return damage;
}

/// NFS has a file on the server's disk by the time that it is closed.
bool may_lose_closed_files(const fs::path& tree) {
  struct statfs filesystem{};
  return ::statfs(tree.c_str(), &filesystem) != 0 || filesystem.f_type != NFS_SUPER_MAGIC;
}

std::chrono::nanoseconds age_of(const FileStat& top) { return std::chrono::nanoseconds(now_ns() - top.mtime_ns); }

bool predates_this_boot(const FileStat& top) {
  struct sysinfo machine{};
  return ::sysinfo(&machine) != 0 || age_of(top) > std::chrono::seconds(machine.uptime);
}

Fingerprint tree_identity(const fs::path& tree, const FileStat& top) {
  return Fingerprint::of(tree.native()).with(static_cast<std::uint64_t>(top.mtime_ns));
}

/// The first call about a tree decides: the answer is `if_unknown` from then on, until this machine restarts.
bool is_written_in_this_boot(const fs::path& tree, const FileStat& top, Memo& memo, bool if_unknown) {
  const File boot(::open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC), "boot_id");
  return boot.descriptor() >= 0 &&
         memo.get<bool>("tree written", tree_identity(tree, top).with(boot.read_at(0, 64)), [&] { return if_unknown; });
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

  const auto [names, paths, answers] = ask_about_folders(tree, touched.rows, threads);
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
    return check_every_file(tree, *written, threads);
  }
  const TouchedFolders touched = find_touched_folders(tree, *written, threads);
  const auto look_closer = [&] { return find_damaged_file(tree, *written, touched.rows, threads); };
  // Damage that the memo knows of is looked for again, since a server's passing failure looks the same.
  const bool is_sound =
      touched.rows.empty() || memo.get<bool>("sound folders", touched.state, [&] { return !look_closer(); });
  return is_sound ? std::nullopt : look_closer();
}

void note_written_tree(const fs::path& tree, Memo& memo) {
  is_written_in_this_boot(tree, stat_path(tree).value_or(FileStat()), memo, true);
}

std::optional<std::string> find_crash_damage(const fs::path& tree, const FileStat& top, Memo& memo, unsigned jobs) {
  constexpr std::chrono::minutes time_to_reach_the_disk(5);
  if (is_written_in_this_boot(tree, top, memo, false)) {
    return std::nullopt;
  }
  const auto look = [&] {
    return may_lose_closed_files(tree) ? find_damage(tree, DamageCheck::every_file, memo, jobs) : std::nullopt;
  };
  // Another machine may still hold a young tree in memory, so a good result does not last yet.
  const bool is_sound = age_of(top) > time_to_reach_the_disk &&
                        memo.get<bool>("tree on disk", tree_identity(tree, top), [&] { return !look(); });
  return is_sound ? std::nullopt : look();
}

std::optional<std::string> find_snapshot_damage(const fs::path& snapshot, DamageCheck check, unsigned jobs) {
  Memo memo;
  for (const fs::path& tree : with_its_parts(snapshot)) {
    // No memo says who wrote the tree, so only a restart of this machine can be told.
    const bool may_be_cut_short =
        predates_this_boot(stat_path(tree).value_or(FileStat())) && may_lose_closed_files(tree);
    if (auto damage = find_damage(tree, may_be_cut_short ? DamageCheck::every_file : check, memo, jobs)) {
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
