#include "export/dir/snapshot.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <set>

#include "contents/entries.h"
#include "contents/prefix.h"
#include "export/dir/manifest.h"
#include "support/fs/path.h"
#include "support/threads/parallel.h"
#include "support/walk.h"

namespace cswbuild::exports {
namespace {

/// For a file that is always written anew.
constexpr std::string_view no_key = "-";

bool is_as_written(const FileStat& stat, const ManifestRow& row, std::int64_t epoch) {
  return stat.kind == FileKind::regular && stat.size == row.size && stat.mtime_ns / 1'000'000'000 == epoch;
}

/// An entry on its way into a snapshot.
struct SnapshotItem {
  const Entry* entry = nullptr;
  const Entry* source = nullptr;  ///< Of bytecode.
  ManifestRow row;
  enum class State { due, linked, written, dropped } state = State::due;
};

/// `all` is `entries` with their bytecode, whose keys follow from those of its sources.
std::vector<SnapshotItem> list_items(const Entries& all, const Entries& entries, const Stamp& stamp,
                                     Workspace& workspace) {
  const std::vector<std::string> keys = content_keys(entries, stamp, workspace);
  std::vector<SnapshotItem> items;
  std::size_t next = 0;
  for (const Entry& entry : all) {
    if (next < entries.size() && entries[next].path == entry.path) {
      items.push_back({.entry = &entry, .row = {keys[next++]}});
    } else if (items.empty() || items.back().entry->path != entry.path) {
      std::string_view stem = name_of(entry.path);
      stem = stem.substr(0, stem.rfind('.', stem.rfind('.') - 1));
      const std::string path = fmt::format("{}/{}.py", parent_of(parent_of(entry.path)), stem);
      const Entry* source = contents::find_entry(entries, path);
      SnapshotItem& item = items.emplace_back(SnapshotItem{.entry = &entry, .row = {std::string(no_key)}});
      if (source != nullptr && source->kind == FileKind::regular) {
        item.source = source;
        item.row.key = key_of(keys[source - entries.data()] + stamp.bytecode);
      }
    }
  }
  return items;
}

/// Parents come first, and the first of all is the top.
std::set<std::string_view> folders_of(const Entries& entries) {
  std::set<std::string_view> folders{""};
  for (const Entry& entry : entries) {
    const std::string_view path = contents::without_prefix(entry.path);
    std::string_view folder = entry.kind == FileKind::directory ? path : parent_of(path);
    while (folders.insert(folder).second) {
      folder = parent_of(folder);
    }
  }
  return folders;
}

void make_folders(const std::string& root, const std::set<std::string_view>& folders) {
  for (const std::string_view folder : folders) {
    const std::string path = fmt::format("{}/{}", root, folder);
    if (::mkdir(path.c_str(), 0777) != 0) {
      throw Error::system("make", path, errno);
    }
  }
}

/// Only its owner loses the right to write. Where the umask lets the group write, a colleague can still prune it.
void close_folder(const fs::path& path) {
  std::error_code ignored;
  fs::permissions(path, fs::perms::owner_write, fs::perm_options::remove, ignored);
}

/// Leaves the item due where the old file differs, or links are refused.
void link_unchanged(SnapshotItem& item, const std::string& root, const std::string& old_root, const Manifest& old,
                    std::int64_t epoch) {
  const std::string_view path = contents::without_prefix(item.entry->path);
  const auto found = old.find(path);
  if (item.entry->kind != FileKind::regular || found == old.end() || found->second.key != item.row.key ||
      item.row.key == no_key) {
    return;
  }
  const std::string old_path = fmt::format("{}/{}", old_root, path);
  struct stat raw{};
  if (::lstat(old_path.c_str(), &raw) == 0 && is_as_written(FileStat::from(raw), found->second, epoch) &&
      ::link(old_path.c_str(), fmt::format("{}/{}", root, path).c_str()) == 0) {
    item.row.size = found->second.size;
    item.state = SnapshotItem::State::linked;
  }
}

std::uint64_t write_dated(const std::string& path, Reader& reader, unsigned mode, std::int64_t epoch) {
  File file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), path);
  if (file.descriptor() < 0) {
    throw Error::system("write", path, errno);
  }
  std::uint64_t size = 0;
  drain(reader, [&](std::string_view piece) {
    file.write(piece);
    size += piece.size();
  });
  file.close();  // First, since a network filesystem may date a file when it flushes it.
  const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, {.tv_sec = epoch}}};
  if (::utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0) {
    throw Error::system("set the date of", path, errno);
  }
  return size;
}

void write_item(SnapshotItem& item, const std::string& root, std::int64_t epoch, Memo& memo) {
  const Entry& entry = *item.entry;
  const std::string path = fmt::format("{}/{}", root, contents::without_prefix(entry.path));
  item.state = SnapshotItem::State::written;
  if (entry.kind == FileKind::symlink) {
    if (::symlink(entry.link_target().c_str(), path.c_str()) != 0) {
      throw Error::system("write", path, errno);
    }
  } else if (const auto reader = entry.kind == FileKind::regular ? memo.open_hashing(entry) : nullptr) {
    item.row.size = write_dated(path, *reader, entry.mode & ~write_bits, epoch);
  } else {
    item.state = SnapshotItem::State::dropped;
  }
}

void write_due(std::vector<SnapshotItem>& items, const std::string& root, contents::Bytecode& bytecode,
               std::int64_t epoch, Workspace& workspace) {
  std::vector<SnapshotItem*> due;
  Entries sources;
  for (SnapshotItem& item : items) {
    if (item.state == SnapshotItem::State::due) {
      due.push_back(&item);
      workspace.progress.bytes_to_pack += item.entry->size;
      if (item.source != nullptr) {
        sources.push_back(*item.source);
      }
    }
  }
  bytecode.prepare({&sources});
  parallel_for(due.size(), workspace.jobs, [&](std::size_t i) {
    write_item(*due[i], root, epoch, workspace.memo);
    workspace.progress.bytes_packed += due[i]->entry->size;
  });
  bytecode.save();
}

}  // namespace

std::optional<std::string> find_damage(const fs::path& snapshot, std::int64_t epoch, unsigned jobs) {
  const auto manifest = read_manifest(snapshot);
  if (!manifest) {
    return (snapshot / manifest_name).native();
  }
  const Tree tree = walk(snapshot, jobs);
  for (const auto& [path, row] : *manifest) {
    const TreeFile* file = find_file(tree.files, path);
    if (file == nullptr || (file->stat.kind != FileKind::symlink && !is_as_written(file->stat, row, epoch))) {
      return (snapshot / path).native();
    }
  }
  return std::nullopt;
}

Tally write_snapshot(const fs::path& snapshot, const fs::path& folder, const Entries& entries,
                     contents::Bytecode& bytecode, const Stamp& stamp, Workspace& workspace) {
  const Entries all = bytecode.add_to(entries);
  std::vector<SnapshotItem> items = list_items(all, entries, stamp, workspace);
  const TemporaryDirectory staging(folder);
  const std::string root = staging.path() / "snapshot";
  const std::set<std::string_view> folders = folders_of(all);
  make_folders(root, folders);

  std::error_code failure;
  const std::string old_root = folder / fs::read_symlink(folder / "current", failure);
  const Manifest old = read_manifest(old_root).value_or(Manifest());
  parallel_for(items.size(), workspace.jobs,
               [&](std::size_t i) { link_unchanged(items[i], root, old_root, old, stamp.epoch); });
  write_due(items, root, bytecode, stamp.epoch, workspace);

  Manifest manifest;
  Tally tally;
  for (const SnapshotItem& item : items) {
    if (item.state != SnapshotItem::State::dropped) {
      manifest.emplace_hint(manifest.end(), contents::without_prefix(item.entry->path), item.row);
      const bool linked = item.state == SnapshotItem::State::linked;
      ++(linked ? tally.linked_files : tally.written_files);
      tally.written_bytes += linked ? 0 : item.row.size;
    }
  }
  AtomicFile listing(root, 0444);
  listing.write(manifest_text(manifest));
  listing.commit(fs::path(root) / manifest_name);
  const std::vector<std::string_view> inner(std::next(folders.begin()), folders.end());
  parallel_for(inner.size(), workspace.jobs, [&](std::size_t i) { close_folder(fs::path(root) / inner[i]); });
  // Where locks do not work, another run may have put the same files there.
  if (::rename(root.c_str(), snapshot.c_str()) != 0 && errno != ENOTEMPTY && errno != EEXIST) {
    throw Error::system("write", snapshot, errno);
  }
  close_folder(snapshot);  // A read-only folder could not have been moved.
  return tally;
}

}  // namespace cswbuild::exports
