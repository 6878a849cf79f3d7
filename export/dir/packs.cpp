#include "export/dir/packs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <isa-l/crc.h>
#include <unistd.h>

#include <map>

#include "contents/prefix.h"
#include "export/plain_files.h"
#include "support/fs/path.h"
#include "support/sha256.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {
namespace {

constexpr std::size_t checksum_digits = 8;

/// On average. An edit writes one pack again, and a worker opens each pack that it imports from.
constexpr std::uint32_t folders_in_a_pack = 32;

std::string with_checksum(std::string_view bytes) {
  const std::uint32_t checksum = crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return fmt::format("{:08x}", checksum).append(bytes);
}

/// For each folder of a tree, what the index says of each name in it.
using FolderListings = std::map<std::string_view, std::map<std::string_view, std::string>>;

struct BytecodePack {
  std::vector<std::string_view> folders;
  std::vector<std::string> members;  ///< Paths in the tree.
  std::uint64_t size = 0;
  std::string key;
  bool is_linked = false;

  [[nodiscard]] std::string path() const { return join_path(packs_folder, key); }
};

FolderListings list_folders(const Entries& entries, const Manifest& manifest) {
  FolderListings listings{{"", {}}};
  for (const Entry& entry : entries) {
    std::string_view path = contents::without_prefix(entry.path);
    const bool is_directory = entry.kind == FileKind::directory;
    if (path.empty() || (!is_directory && !manifest.contains(path))) {
      continue;
    }
    std::string kind = entry.kind == FileKind::symlink ? "l" + entry.link_target() : "f";
    if (is_directory) {
      listings[path];
      kind = "d";
    }
    while (!path.empty() && listings[parent_of(path)].emplace(name_of(path), std::exchange(kind, "d")).second) {
      path = parent_of(path);
    }
  }
  return listings;
}

/// Puts the bytecode of one `__pycache__` at the end of `pack`, and notes in its listing where each file is.
void add_folder_to_pack(FolderListings::value_type& folder, const Manifest& manifest, BytecodePack& pack) {
  const std::uint64_t start = pack.size;
  for (auto& [name, kind] : folder.second) {
    if (kind == "f" && name.ends_with(".pyc")) {
      const std::string& path = pack.members.emplace_back(join_path(folder.first, name));
      const std::uint64_t size = checksum_digits + manifest.at(path).size;
      kind = fmt::format("f{} {}", pack.size, size);
      pack.size += size;
    }
  }
  folder.second.emplace("/", fmt::format("{} {} ", start, pack.size));
  pack.folders.push_back(folder.first);
}

/// Only a folder's own path decides whether it starts a pack, so a change to one pack leaves the others as they were.
std::vector<BytecodePack> plan_packs(FolderListings& listings, const Manifest& manifest) {
  std::vector<BytecodePack> packs;
  for (auto& folder : listings) {
    if (name_of(folder.first) == "__pycache__") {
      if (packs.empty() || static_cast<unsigned char>(sha256(folder.first).front()) % folders_in_a_pack == 0) {
        packs.emplace_back();
      }
      add_folder_to_pack(folder, manifest, packs.back());
    }
  }
  for (BytecodePack& pack : packs) {
    std::string facts = fmt::format("{} {}\n", index_heading, pack.folders.front());
    for (const std::string& path : pack.members) {
      facts += fmt::format("{} {} {}{}", manifest.at(path).key, manifest.at(path).size, path, '\0');
    }
    pack.key = key_of(facts);
    for (const std::string_view folder : pack.folders) {
      listings[folder]["/"] += pack.key;
    }
  }
  return packs;
}

std::string index_text(const FolderListings& listings) {
  std::string text;
  for (const auto& [folder, listing] : listings) {
    text += fmt::format("{}{}{}{}", folder.empty() ? "" : "/", folder, '\0', '\0');
    std::string_view separator;
    for (const auto& [name, kind] : listing) {
      text += fmt::format("{}{}{}{}", std::exchange(separator, std::string_view("\0", 1)), name, '\0', kind);
    }
    text.append(2, '\0');
  }
  return fmt::format("{}\n{}", index_heading, with_checksum(text));
}

void write_pack(const BytecodePack& pack, const fs::path& root, Spool& written) {
  File file = File::open(root / pack.path(), O_WRONLY | O_CREAT | O_EXCL, 0444);
  std::string unwritten;
  for (const std::string& path : pack.members) {
    const auto spooled = written.open(Fingerprint::of(path));
    unwritten += with_checksum(spooled ? read_all(*spooled, pack.size, path) : read_file(root / path, pack.size));
    if (unwritten.size() >= MiB) {
      file.write(std::exchange(unwritten, {}));
    }
  }
  file.write(unwritten);
  file.close();
}

/// A pack that is newer than its tree's manifest has been changed.
bool link_pack(const BytecodePack& pack, const fs::path& root, const fs::path& earlier, std::int64_t finished_ns) {
  const auto stat = stat_file(earlier / pack.path());
  return stat && stat->size == pack.size && stat->mtime_ns <= finished_ns &&
         ::link((earlier / pack.path()).c_str(), (root / pack.path()).c_str()) == 0;
}

}  // namespace

void write_packs(const fs::path& root, const fs::path& earlier, const Entries& entries, Spool& written,
                 unsigned threads, Manifest& manifest, Tally& tally) {
  FolderListings listings = list_folders(entries, manifest);
  std::vector<BytecodePack> packs = plan_packs(listings, manifest);
  make_directories(root / packs_folder);
  const auto finished = stat_file(earlier / manifest_name);
  parallel_for(packs.size(), threads, [&](std::size_t i) {
    packs[i].is_linked = finished && link_pack(packs[i], root, earlier, finished->mtime_ns);
    if (!packs[i].is_linked) {
      write_pack(packs[i], root, written);
    }
  });
  for (const BytecodePack& pack : packs) {
    manifest.emplace(pack.path(), ManifestRow{pack.key, pack.size});
    ++(pack.is_linked ? tally.linked_files : tally.written_files);
    tally.written_bytes += pack.is_linked ? 0 : pack.size;
  }

  const std::string index = index_text(listings);
  const std::string index_path = join_path(packs_folder, "index");
  write_new_file(root / index_path, *open_bytes(index), 0444);
  manifest.emplace(index_path, ManifestRow{key_of(index), index.size()});
  ++tally.written_files;
  tally.written_bytes += index.size();
  close_folder(root / packs_folder);
}

}  // namespace cswbuild::exports
