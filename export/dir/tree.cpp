#include "export/dir/tree.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <set>
#include <unordered_set>

#include "contents/entries.h"
#include "contents/prefix.h"
#include "export/dir/manifest.h"
#include "export/dir/packs.h"
#include "export/plain_files.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"
#include "support/walk.h"

namespace cswbuild::exports {
namespace {

/// For a file that is always written anew.
constexpr std::string_view no_key = "-";

/// An entry on its way into a tree.
struct TreeItem {
  const Entry* entry = nullptr;
  const Entry* source = nullptr;  ///< Of bytecode.
  ManifestRow row;
  enum class State { due, linked, written, dropped } state = State::due;
};

/// `all` is `entries` with their bytecode, whose keys follow from those of its sources.
std::vector<TreeItem> list_items(const Entries& all, const Entries& entries, const Stamp& stamp, Workspace& workspace) {
  const std::vector<std::string> keys = content_keys(entries, stamp, workspace);
  std::vector<TreeItem> items;
  std::size_t next = 0;
  for (const Entry& entry : all) {
    if (next < entries.size() && entries[next].path == entry.path) {
      items.push_back({.entry = &entry, .row = {keys[next++]}});
    } else if (items.empty() || items.back().entry->path != entry.path) {
      const Entry* source = contents::source_of_bytecode(entry.path, entries);
      const std::string key =
          source != nullptr ? key_of(keys[source - entries.data()] + stamp.bytecode) : std::string(no_key);
      items.push_back({.entry = &entry, .source = source, .row = {key}});
    }
  }
  return items;
}

/// Leaves the item due where the old file differs, or links are refused.
void link_unchanged(TreeItem& item, const std::string& root, const std::string& old_root, const WrittenTree& old) {
  const std::string_view path = contents::without_prefix(item.entry->path);
  const auto found = old.manifest.find(path);
  if (item.entry->kind != FileKind::regular || found == old.manifest.end() || found->second.key != item.row.key ||
      item.row.key == no_key) {
    return;
  }
  const std::string old_path = fmt::format("{}/{}", old_root, path);
  struct stat raw{};
  if (::lstat(old_path.c_str(), &raw) == 0 && old.is_as_written(FileStat::from(raw), found->second) &&
      ::link(old_path.c_str(), fmt::format("{}/{}", root, path).c_str()) == 0) {
    item.row.size = found->second.size;
    item.state = TreeItem::State::linked;
  }
}

/// Bytecode is given a header that does not depend on its source's date.
std::unique_ptr<Reader> open_item(const TreeItem& item, Memo& memo) {
  if (item.entry->kind != FileKind::regular) {
    return nullptr;
  }
  return item.source != nullptr ? contents::with_source_date(*item.entry, 0, std::nullopt).open()
                                : memo.open_hashing(*item.entry);
}

void write_item(TreeItem& item, const std::string& root, Memo& memo, Spool& for_packs) {
  const Entry& entry = *item.entry;
  const std::string path = fmt::format("{}/{}", root, contents::without_prefix(entry.path));
  item.state = TreeItem::State::written;
  if (entry.kind == FileKind::symlink) {
    write_new_link(path, entry.link_target());
  } else if (auto reader = open_item(item, memo)) {
    if (path.ends_with(".pyc")) {
      reader = for_packs.record(Fingerprint::of(contents::without_prefix(entry.path)), std::move(reader),
                                [] { return true; });
    }
    item.row.size = write_new_file(path, *reader, entry.mode & ~write_bits);
  } else {
    item.state = TreeItem::State::dropped;
  }
}

void write_due(std::vector<TreeItem>& items, const std::string& root, contents::BytecodeSupply& bytecode,
               unsigned threads, Workspace& workspace, Spool& for_packs) {
  std::vector<TreeItem*> due;
  Entries sources;
  for (TreeItem& item : items) {
    if (item.state == TreeItem::State::due) {
      due.push_back(&item);
      workspace.progress.bytes_to_pack += item.entry->size;
      if (item.source != nullptr) {
        sources.push_back(*item.source);
      }
    }
  }
  bytecode.prepare({&sources});
  for_each_spread(due.size(), threads, [&](std::size_t i) {
    write_item(*due[i], root, workspace.memo, for_packs);
    workspace.progress.bytes_packed += due[i]->entry->size;
  });
  bytecode.save();
}

}  // namespace

void write_tree(const TreePlace& place, const Entries& entries, contents::BytecodeSupply& bytecode, const Stamp& stamp,
                Workspace& workspace, Tally& tally) {
  const Entries all = bytecode.add_to(entries);
  std::vector<TreeItem> items = list_items(all, entries, stamp, workspace);
  const TemporaryDirectory staging(place.staging);
  const std::string root = staging.path() / "tree";
  const std::set<std::string_view> folders = folders_of(all);
  const unsigned threads = threads_for_files_in(place.staging, workspace.jobs);
  make_folders(root, folders, threads);

  if (const auto old = WrittenTree::read(place.earlier)) {
    for_each_spread(items.size(), threads, [&](std::size_t i) { link_unchanged(items[i], root, place.earlier, *old); });
  }
  const fs::path temporary = temporary_folder();
  Spool for_packs(temporary, is_on_a_file_server(place.staging) ? Spool::room_in(temporary) : 0);
  write_due(items, root, bytecode, threads, workspace, for_packs);

  Manifest manifest;
  for (const TreeItem& item : items) {
    if (item.state != TreeItem::State::dropped) {
      manifest.emplace_hint(manifest.end(), contents::without_prefix(item.entry->path), item.row);
      const bool linked = item.state == TreeItem::State::linked;
      ++(linked ? tally.linked_files : tally.written_files);
      tally.written_bytes += linked ? 0 : item.row.size;
    }
  }
  write_packs(root, place.earlier, all, for_packs, threads, manifest, tally);
  const std::vector<std::string_view> inner(std::next(folders.begin()), folders.end());
  parallel_for(inner.size(), threads, [&](std::size_t i) { close_folder(fs::path(root) / inner[i]); });
  // Nothing below the top may change from here on, or its folder would be checked file by file.
  AtomicFile listing(root, 0444);
  listing.write(manifest_text(manifest));
  listing.commit(fs::path(root) / manifest_name);
  // Where locks do not work, another run may have put the same files there.
  if (::rename(root.c_str(), place.path.c_str()) != 0 && errno != ENOTEMPTY && errno != EEXIST) {
    throw Error::system("write", place.path, errno);
  }
  close_folder(place.path);  // A read-only folder could not have been moved.
}

Entries read_tree(const fs::path& tree, unsigned jobs) {
  const Tree found = walk(tree, jobs);
  Entries entries;
  for (const TreeFile& file : found.files) {
    std::string path = contents::under_prefix(file.path);
    if (file.stat.kind == FileKind::symlink) {
      entries.push_back(Entry::symlink(std::move(path), file.link_target));
    } else if (file.path != manifest_name && parent_of(file.path) != packs_folder) {
      entries.push_back(Entry::file(std::move(path), tree / file.path, file.stat));
    }
  }
  for (const std::string& folder : found.empty_folders) {
    entries.push_back(Entry::directory(contents::under_prefix(folder)));
  }
  return entries;
}

std::uint64_t size_of_trees(const std::set<fs::path>& trees) {
  std::unordered_set<std::string> keys;
  std::uint64_t size = 0;
  for (const fs::path& tree : trees) {
    for (const auto& [path, row] : read_manifest(tree).value_or(Manifest())) {
      size += keys.insert(row.key + path).second ? row.size : 0;
    }
  }
  return size;
}

}  // namespace cswbuild::exports
