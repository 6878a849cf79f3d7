#include "export/unpacked_files.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "export/plain_files.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::exports {

bool is_added_file(std::string_view path, const imagebuild::Inventory& inventory) {
  return std::ranges::any_of(inventory.additions, [&](const imagebuild::InventoryAddition& added) {
    return added.kind == contents::Addition::Kind::file && relative_to(path, trim(added.value, "/"));
  });
}

UnpackedFiles::UnpackedFiles(const fs::path& folder) : folder_(folder) {
  make_directories(folder);
  shared_ = std::make_shared<File>(File::open(folder / "small", O_RDWR | O_CREAT | O_EXCL, 0600));
}

Entry UnpackedFiles::add(const ArchiveMember& member, Reader& body) {
  if (member.kind != FileKind::regular) {
    return member.kind == FileKind::symlink ? Entry::symlink(member.path, member.link_target)
                                            : Entry::directory(member.path);
  }
  if (member.size > MiB) {
    return add_own_file(member, body);
  }
  std::string bytes = read_all(body, MiB, member.path);
  const std::string_view folder = name_of(parent_of(member.path));
  if (folder != "bin" && folder != "site-packages" && !member.path.ends_with("/direct_url.json")) {
    return add_to_shared_file(member, bytes);
  }
  // In these places, a file that a build rewrote to name the prefix is held in memory, as it was then, and any other
  // is a file on disk. Relocation tells them apart by that.
  return contains(bytes, contents::image_prefix) ? Entry::bytes(member.path, std::move(bytes), member.mode)
                                                 : add_own_file(member, *open_bytes(std::move(bytes)));
}

void UnpackedFiles::flush() {
  shared_->write(unwritten_);
  written_ += unwritten_.size();
  unwritten_.clear();
}

Entry UnpackedFiles::add_own_file(const ArchiveMember& member, Reader& body) {
  const fs::path file = folder_ / fmt::format("file-{}", ++own_files_);
  write_new_file(file, body, usual_mode(member.mode));
  return Entry::file(member.path, file, held(stat_file(file)));
}

Entry UnpackedFiles::add_to_shared_file(const ArchiveMember& member, std::string_view bytes) {
  const Fingerprint fingerprint = Fingerprint::of(bytes);
  const std::scoped_lock lock(mutex_);
  const Opener open = [file = shared_, offset = written_ + unwritten_.size(), size = bytes.size()] {
    return open_bytes(file->read_at(offset, size));
  };
  unwritten_ += bytes;
  if (unwritten_.size() >= MiB) {
    flush();
  }
  return {.path = member.path,
          .mode = (member.mode & 0111) != 0 ? 0755U : 0644U,
          .size = bytes.size(),
          .fingerprint = fingerprint,
          .source = open};
}

}  // namespace cswbuild::exports
