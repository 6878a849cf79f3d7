#include "imagebuild/layer/tar.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "contents/entries.h"
#include "support/archive/writer.h"
#include "support/fs/path.h"

namespace cswbuild::imagebuild {
namespace {

std::string real_path(const std::string& path, const base::BaseFacts& base) {
  return relative_to(path, contents::image_prefix) ? base.real_prefix + path.substr(contents::image_prefix.size())
                                                   : path;
}

}  // namespace

void write_tar(const Entries& entries, const base::BaseFacts& base, std::int64_t epoch, Memo& memo, const Sink& output,
               const Entries& bytecode) {
  ArchiveWriter tar(ArchiveWriter::Format::tar, output);
  std::unordered_set<std::string> written_folders{""};
  const auto add_folder = [&](const auto& self, const std::string& path, std::uint32_t mode) -> void {
    if (written_folders.insert(path).second) {
      self(self, std::string(parent_of(path)), 0755);
      const auto in_base = base.folders.find(path);
      const base::BaseFolder folder = in_base != base.folders.end() ? in_base->second : base::BaseFolder{.mode = mode};
      tar.add({.path = path,
               .kind = FileKind::directory,
               .mode = folder.mode,
               .uid = folder.uid,
               .gid = folder.gid,
               .mtime = epoch});
    }
  };

  const auto add = [&](const Entry& entry) {
    const std::string path = real_path(entry.path, base);
    if (entry.kind == FileKind::directory) {
      add_folder(add_folder, path, entry.mode);
    } else if (entry.kind == FileKind::symlink) {
      add_folder(add_folder, std::string(parent_of(path)), 0755);
      tar.add(
          {.path = path, .kind = FileKind::symlink, .mode = 0777, .mtime = epoch, .link_target = entry.link_target()});
    } else if (const auto bytes = memo.open_hashing(entry)) {
      add_folder(add_folder, std::string(parent_of(path)), 0755);
      tar.add({.path = path, .mode = entry.mode, .mtime = epoch, .size = bytes->size().value()}, *bytes);
    }
  };

  auto compiled = bytecode.begin();
  for (const Entry& entry : entries) {
    while (compiled != bytecode.end() && compiled->path < entry.path) {
      add(*compiled++);
    }
    add(entry);
  }
  std::for_each(compiled, bytecode.end(), add);
  tar.finish();
}

Fingerprint placement_fingerprint(const Entries& entries, const base::BaseFacts& base) {
  Fingerprint fingerprint = Fingerprint::of(base.real_prefix);
  for (const auto& [path, folder] : base.folders) {
    const bool is_written = relative_to(base.real_prefix, path) || contents::has_path(entries, path);
    if (is_written && (folder.mode != 0755 || folder.uid != 0 || folder.gid != 0)) {
      fingerprint = fingerprint.with(fmt::format("{} {} {} {}", folder.mode, folder.uid, folder.gid, path));
    }
  }
  return fingerprint;
}

}  // namespace cswbuild::imagebuild
