#pragma once

#include "support/fs/temporary.h"
#include "support/workspace.h"

namespace cswbuild::exports {

/// A folder that a venv is to be written in. It stays new or empty unless `write` succeeds.
class VenvFolder {
 public:
  /// An error unless the folder is new or empty, and has a path that a venv can work at.
  static void check(const fs::path& path);

  /// `path` is absolute, with no link in it.
  explicit VenvFolder(fs::path path);
  VenvFolder(const VenvFolder&) = delete;
  VenvFolder& operator=(const VenvFolder&) = delete;
  ~VenvFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }

  /// A private folder inside it, which goes when this object does. A file in it is linked into the venv, and not
  /// copied.
  [[nodiscard]] const fs::path& scratch() const { return scratch_->path(); }

  /// The prefix of the sorted `entries` stands for the folder.
  void write(Entries entries, Workspace& workspace);

 private:
  void write_entry(const Entry& entry, const std::string& root, std::int64_t date) const;

  fs::path path_;
  bool is_new_;
  std::unique_ptr<TemporaryDirectory> scratch_;
};

}  // namespace cswbuild::exports
