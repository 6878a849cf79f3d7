#pragma once

#include <atomic>
#include <mutex>

#include "imagebuild/inventory.h"
#include "support/archive/member.h"

namespace cswbuild::exports {

/// Whether a path of an image is one that `--add-file` put there.
bool is_added_file(std::string_view path, const imagebuild::Inventory& inventory);

/// Keeps the bytes of an image's files in a scratch folder. The small ones share one file there, because a file server
/// would take several requests to make, read and remove each. Several threads may add files.
class UnpackedFiles {
 public:
  /// `folder` lies in a private one or is one, is made here if need be, and is this object's alone.
  explicit UnpackedFiles(const fs::path& folder);

  /// The entry of a member that is no hard link. It can be opened after the next `flush`.
  Entry add(const ArchiveMember& member, Reader& body);

  /// Call it when no thread is adding files.
  void flush();

 private:
  Entry add_own_file(const ArchiveMember& member, Reader& body);
  Entry add_to_shared_file(const ArchiveMember& member, std::string_view bytes);

  fs::path folder_;
  std::atomic<std::size_t> own_files_ = 0;
  std::shared_ptr<File> shared_;
  std::mutex mutex_;  ///< For the two below.
  std::uint64_t written_ = 0;
  std::string unwritten_;
};

}  // namespace cswbuild::exports
