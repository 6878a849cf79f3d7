#include "export/dir/output.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "export/dir/division.h"
#include "export/dir/packs.h"
#include "export/dir/relocation.h"
#include "export/plain_files.h"
#include "support/fs/folder.h"
#include "support/fs/leftovers.h"
#include "support/fs/lock.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

void make_output(const fs::path& folder) {
  check_directory(folder);
  if (!stat_path(folder / marker_name)) {
    make_directories(folder);
    write_file(folder / marker_name, marker_text);
    write_file(folder / ".gitignore", "*\n");
  }
  make_shared_folder(folder / "snapshots");
  make_shared_folder(folder / "parts");
}

/// What another thread makes meanwhile is at worst too private.
unsigned current_umask() {
  const mode_t mask = ::umask(077);
  ::umask(mask);
  return mask;
}

/// Stands for all that a tree is made from.
std::string content_digest(const fs::path& folder, const Entries& entries, const Stamp& stamp, Workspace& workspace) {
  const std::vector<std::string> keys = content_keys(entries, stamp, workspace);
  Sha256 hash;
  hash.update(index_heading);
  hash.update(fmt::format("{}{}\n{}\n{:o}\n", marker_text, folder.native(), stamp.bytecode, stamp.umask));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    hash.update(fmt::format("{} {}{}", keys[i], entries[i].path, '\0'));
  }
  return hash.finish();
}

struct TreeName {
  fs::path path;
  bool is_filled = false;
  Findings findings;
};

/// A damaged tree may still be in use, so it stays, and the content takes the next of its names.
TreeName choose_name(const fs::path& parent, std::string digest, const SnapshotSource& source, Workspace& workspace,
                     const Announce& announce) {
  for (TreeName name;; digest = sha256(digest)) {
    name.path = parent / to_hex(digest).substr(0, 20);
    announce(name.path);
    const auto top = stat_path(name.path);
    if (!top) {
      return name;
    }
    auto damage = source.untouched_trees.contains(name.path)
                      ? std::nullopt
                      : find_damage(name.path, source.check, workspace.memo, workspace.jobs);
    if (!damage && source.check != DamageCheck::every_file) {
      damage = find_crash_damage(name.path, *top, workspace.memo, workspace.jobs);
    }
    if (!damage) {
      name.is_filled = true;
      return name;
    }
    name.findings.push_back(
        {.code = Code::snapshot_damaged,
         .message = fmt::format("`{}` is missing or was changed, so another snapshot is used", *damage),
         .hint = "`cswbuild images prune` removes the damaged one in time, as it does any other"});
  }
}

imagebuild::Inventory without_base(imagebuild::Inventory inventory) {
  inventory.base = no_base;
  inventory.base_layers = 0;
  inventory.layers.clear();
  return inventory;
}

/// Finds the part and the snapshot of one source in an output, and writes what is not there.
class SnapshotWriter {
 public:
  SnapshotWriter(fs::path folder, const SnapshotSource& source, Workspace& workspace, const Announce& announce)
      : folder_(std::move(folder)),
        source_(source),
        workspace_(workspace),
        announce_(announce),
        stamp_{undated, current_umask() | write_bits, source.bytecode.fingerprint().hex()},
        division_(divide(source.draft, {.layout = source.layout, .inventory = without_base(source.inventory)},
                         source.environment, workspace)),
        part_digest_(content_digest(folder_, division_.shared, stamp_, workspace)) {}

  Snapshot run() && {
    find_part();
    if (part_.is_filled) {
      find_snapshot();
    }
    const bool is_new = !snapshot_.is_filled && write_what_is_missing();
    Snapshot snapshot = Snapshot::at(snapshot_.path, division_.record);
    snapshot.is_new = is_new;
    snapshot.tally = tally_;
    for (Findings* findings : {&division_.findings, &part_.findings, &snapshot_.findings}) {
      append(snapshot.findings, std::move(*findings));
    }
    return snapshot;
  }

 private:
  static constexpr std::int64_t undated = -1;

  void find_part() {
    part_ = choose_name(folder_ / "parts", part_digest_, source_, workspace_, [](const fs::path&) {});
  }

  void find_snapshot() {
    entries_ = with_links_to_part(division_, part_.path.filename());
    snapshot_ = choose_name(folder_ / "snapshots", content_digest(folder_, entries_, stamp_, workspace_), source_,
                            workspace_, announce_);
  }

  /// A prune removes a part only while it has this lock, and only if no snapshot leads to it.
  bool write_what_is_missing() {
    make_output(folder_);
    const FileLock lock(folder_ / ".lock");
    const fs::path current = real_location(folder_ / "current");
    if (!part_.is_filled || !stat_path(part_.path)) {
      find_part();
    }
    find_snapshot();
    if (!part_.is_filled) {
      const std::vector<fs::path> earlier = parts_of(current);
      write(part_.path, earlier.empty() ? current : earlier.front(), std::move(division_.shared));
    }
    try {
      if (!snapshot_.is_filled) {
        write(snapshot_.path, current, std::move(entries_));
      }
    } catch (const Error&) {
      if (!part_.is_filled && lock.is_held()) {
        remove_new_part();
      }
      throw;
    }
    return !part_.is_filled || !snapshot_.is_filled;
  }

  void write(const fs::path& tree, const fs::path& earlier, Entries entries) {
    relocate(entries, source_.layout, source_.environment, tree.native(), workspace_.memo);
    write_tree({tree, folder_, earlier}, entries, source_.bytecode, stamp_, workspace_, tally_);
    note_written_tree(tree, workspace_.memo);
  }

  /// A full disk is to be left as it was found.
  void remove_new_part() const { std::ignore = withdraw_tree(part_.path); }

  fs::path folder_;
  const SnapshotSource& source_;
  Workspace& workspace_;
  const Announce& announce_;
  Stamp stamp_;
  Division division_;
  std::string part_digest_;
  TreeName part_;
  TreeName snapshot_;
  Entries entries_;  ///< Those of the snapshot's own tree.
  Tally tally_;
};

Findings check_readable(const fs::path& folder, const fs::path& snapshot) {
  for (const fs::path& path : {folder, snapshot.parent_path(), snapshot}) {
    if (const auto stat = stat_path(path); stat && (stat->mode & S_IXOTH) == 0) {
      return {{.code = Code::snapshot_private,
               .message = fmt::format("`{}` is closed to other users", path.native()),
               .hint = "if the workers run as another user, build with `umask 022` and open the folder with `chmod`"}};
    }
  }
  return {};
}

}  // namespace

void check_directory(const fs::path& folder) {
  require_plain_path(folder);
  // In this order, since another run writes the marker before all else.
  if (!holds_finished_files(folder)) {
    return;
  }
  const auto marker = read_file_if_present(folder / marker_name, KiB);
  if (marker != marker_text) {
    throw Error(Failure::usage,
                fmt::format("`{}` {}", folder.native(),
                            marker ? "is in a format that this cswbuild does not know"
                                   : "is not empty, and is no `dir:` output of cswbuild's"),
                "name a folder that is new or empty");
  }
}

Snapshot Snapshot::at(const fs::path& path, const SnapshotRecord& record) {
  Snapshot snapshot{.path = path, .mount_dirs = {path.parent_path().parent_path()}};
  for (const std::string& folder : record.python_paths) {
    snapshot.python_paths.push_back(path / folder);
  }
  for (const auto& [place, inner] : record.placements) {
    snapshot.placements.emplace(place, path / inner);
  }
  return snapshot;
}

Snapshot write_directory(const fs::path& folder, const SnapshotSource& source, Workspace& workspace,
                         const Announce& announce) {
  Snapshot snapshot = SnapshotWriter(folder, source, workspace, announce).run();
  replace_symlink(folder / "current", fs::path(snapshot.path).lexically_relative(folder));
  append(snapshot.findings, check_readable(folder, snapshot.path));
  return snapshot;
}

void tag_snapshot(const fs::path& snapshot, const std::string& tag) {
  const fs::path tags = snapshot.parent_path().parent_path() / "tags";
  make_shared_folder(tags);
  replace_symlink(tags / tag, snapshot.lexically_relative(tags));
}

}  // namespace cswbuild::exports
