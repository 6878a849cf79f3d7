#pragma once

#include "imagebuild/inventory.h"
#include "support/archive/member.h"

namespace cswbuild::exports {

/// Whether a path of an image is one that `--add-file` put there.
bool is_added_file(std::string_view path, const imagebuild::Inventory& inventory);

/// Keeps the bytes of an image's files in a scratch folder. The small ones share one file there, because a file server
/// would take several requests to make, read and remove each.
class UnpackedFiles {
 public:
  /// `folder` lies in a private one, is made here, and is this object's alone.
  explicit UnpackedFiles(const fs::path& folder);

  /// The entry of a member that is no hard link. It can be opened after the next `flush`.
  Entry add(const ArchiveMember& member, Reader& body);

  void flush();

 private:
  Entry add_own_file(const ArchiveMember& member, Reader& body);
  Entry add_to_shared_file(const ArchiveMember& member, std::string_view bytes);

  fs::path folder_;
  std::size_t own_files_ = 0;
  std::shared_ptr<File> shared_;
  std::uint64_t written_ = 0;
  std::string unwritten_;
};

}  // namespace cswbuild::exports
