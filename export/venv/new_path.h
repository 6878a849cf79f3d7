#pragma once

#include "scanner/environment.h"

namespace cswbuild::exports {

struct Rewritten {
  Entry entry;
  pyspec::RecordRow row;   ///< Its hash and size for `RECORD`, as far as they are the same in every folder.
  bool names_root = true;  ///< False for a script that finds the venv by itself.
};

/// Makes the files of a venv name another folder.
class NewPath {
 public:
  /// The `merged` folders, which are relative to `old_root`, become `root` too.
  NewPath(std::string root, const std::string& old_root, const std::vector<std::string>& merged);

  /// Nothing if the entry stays as it is. conda writes its path in files of any kind. Other installers write it only
  /// in scripts and in what points to an editable's source.
  [[nodiscard]] std::optional<Rewritten> rewrite(const Entry& entry, bool is_in_conda_prefix, Memo& memo) const;

 private:
  [[nodiscard]] std::optional<Rewritten> rewrite_script(const Entry& entry, bool is_in_conda_prefix, Memo& memo) const;
  [[nodiscard]] std::optional<Rewritten> rewrite_mentions(const Entry& entry, Memo& memo) const;

  std::string root_;
  scanner::Relocation relocation_;
};

}  // namespace cswbuild::exports
