#pragma once

#include "export/venv/contents.h"
#include "export/venv/folder.h"

namespace cswbuild::exports {

/// The `named` program, or else one on `PATH`. An error unless it is CPython of this version.
fs::path find_python(pyspec::MinorVersion version, const std::optional<std::string>& named);

/// What `python -m venv` makes, with text that names `folder`. The venv is made in its scratch folder.
class Skeleton {
 public:
  /// An error unless that Python looks for its packages in `site_folder`.
  Skeleton(const fs::path& python, const VenvFolder& folder, const std::string& site_folder);

  /// `pyvenv.cfg`, the links to Python, and the `activate` scripts.
  [[nodiscard]] const Entries& entries() const { return entries_; }

  /// The files of the pip that comes with that Python. Nothing if none does.
  [[nodiscard]] std::optional<ShippedFiles> files_of_pip(pyspec::MinorVersion version) const;

 private:
  fs::path made_;
  Entries entries_;
};

}  // namespace cswbuild::exports
