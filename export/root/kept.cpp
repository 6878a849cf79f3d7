#include "export/root/kept.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>

#include "contents/entries.h"
#include "export/root/unpack.h"
#include "export/sif/filesystem.h"
#include "imagebuild/options.h"
#include "support/cache/cache_size.h"
#include "support/cache/salt.h"
#include "support/fs/folder.h"
#include "support/fs/lock.h"
#include "support/fs/path.h"
#include "support/held.h"

namespace cswbuild::exports {
namespace {

// A tree in the cache has its files in a folder, and beside that a seal that stands for them all.
constexpr std::string_view kept_section = "rehearsal-files-v1";
constexpr std::string_view kept_files_name = "files";
constexpr std::string_view kept_seal_name = "seal";
constexpr std::uint64_t least_kept_size = 2 * MiB;

/// Writes files in an empty folder.
using FillFolder = std::function<void(const fs::path&)>;

Fingerprint key_of_base(const base::Base& base, const std::optional<SifBase>& sif) {
  Fingerprint key = sif ? Fingerprint::of_file(sif->file.path(), sif->file.stat()) : Fingerprint();
  for (const registry::Descriptor& layer : held(base.image).manifest.layers) {
    key = key.with(layer.digest.text());
  }
  return key;
}

std::string seal_of(const Tree& tree) {
  Fingerprint seal;
  for (const TreeFile& file : tree.files) {
    seal = seal.with(file.path).with(file.stat.size).with(file.stat.mtime_ns).with(file.link_target);
  }
  for (const std::string& folder : tree.empty_folders) {
    seal = seal.with(folder);
  }
  return seal.hex();
}

/// Nothing if the tree is not there, or has lost or gained a file, as when scratch storage is purged.
std::optional<Tree> list_if_whole(const fs::path& kept, unsigned jobs) {
  const auto seal = read_file_if_present(kept / kept_seal_name, KiB);
  if (!seal || !is_folder(kept / kept_files_name)) {
    return std::nullopt;
  }
  Tree tree = walk(kept / kept_files_name, jobs);
  return seal_of(tree) == *seal ? std::optional(std::move(tree)) : std::nullopt;
}

Tree write_kept(const fs::path& kept, const FillFolder& fill, Workspace& workspace) {
  const TemporaryDirectory staging(kept.parent_path());
  const fs::path whole = staging.path() / "tree";
  make_directories(whole / kept_files_name);
  fill(whole / kept_files_name);
  Tree tree = walk(whole / kept_files_name, workspace.jobs);
  write_file(whole / kept_seal_name, seal_of(tree), Durability::unsynced);
  // Where locks do not work, another run may have put the same files there.
  if (::rename(whole.c_str(), kept.c_str()) != 0) {
    const int failure = errno;
    auto theirs = list_if_whole(kept, workspace.jobs);
    return theirs ? *std::move(theirs) : throw Error::system("write", kept, failure);
  }
  return tree;
}

Entries entries_of_kept(const Tree& tree, const fs::path& files) {
  Entries entries;
  for (const TreeFile& file : tree.files) {
    if (file.stat.kind == FileKind::symlink) {
      entries.push_back(Entry::symlink(file.path, file.link_target));
    } else if (file.stat.kind == FileKind::regular && name_of(parent_of(file.path)) != "__pycache__") {
      entries.push_back(Entry::file(file.path, files / file.path, file.stat));
    }
  }
  for (const std::string& folder : tree.empty_folders) {
    entries.push_back(Entry::directory(folder));
  }
  contents::sort_without_repeats(entries);
  return entries;
}

/// What `fill` writes, which is called unless the cache has a whole copy under `key`.
Entries kept_entries(const Fingerprint& key, const FillFolder& fill, Workspace& workspace) {
  const fs::path section = workspace.cache.folder(kept_section);
  const std::string name = key.with(program_salt()).hex();
  const fs::path kept = section / fmt::format("{}{}", name, cached_tree_suffix);

  const FileLock lock(section / fmt::format(".{}.lock", name));
  std::optional<Tree> tree = list_if_whole(kept, workspace.jobs);
  if (!tree) {
    std::ignore = withdraw_tree(kept);
    tree = write_kept(kept, fill, workspace);
  }
  std::uint64_t size = 0;
  for (const TreeFile& file : tree->files) {
    size += file.stat.size;
  }
  mark_tree_used(kept, size);
  return entries_of_kept(*tree, kept / kept_files_name);
}

}  // namespace

Entries kept_base_entries(const base::Base& base, const std::optional<fs::path>& sif_base, Workspace& workspace) {
  const auto sif = sif_base ? std::optional(SifBase::open(*sif_base)) : std::nullopt;
  const auto write_base = [&](const Sink& output) {
    write_base_beneath({}, base, sif, imagebuild::default_epoch, workspace.cache, output);
    write_entries({}, base.facts, imagebuild::default_epoch, workspace, output);
  };
  const auto fill = [&](const fs::path& folder) {
    unpack_tar(folder, "name a folder with more room with `--cache-dir`", write_base);
  };
  return kept_entries(key_of_base(base, sif), fill, workspace);
}

void keep_large_files(Entries& entries, Workspace& workspace) {
  for (Entry& entry : entries) {
    if (entry.kind != FileKind::regular || entry.is_on_disk() || entry.size < least_kept_size) {
      continue;
    }
    const auto fill = [&](const fs::path& folder) {
      AtomicFile file(folder, entry.mode);
      drain(*workspace.memo.open_hashing(entry), [&](std::string_view piece) { file.write(piece); });
      file.commit(folder / "file", Durability::unsynced);
    };
    Entry kept = kept_entries(entry.fingerprint.with(entry.mode), fill, workspace).front();
    kept.path = std::move(entry.path);
    entry = std::move(kept);
  }
}

}  // namespace cswbuild::exports
