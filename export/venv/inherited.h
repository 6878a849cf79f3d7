#pragma once

#include <map>

#include "export/venv/shipped.h"

namespace cswbuild::exports {

/// An image keeps the packages from outside the venv in a folder for each place that they came from, such as
/// `inherited/parent`. That place may be gone, so in a restored venv they lie among the venv's own.
class InheritedFolders {
 public:
  /// `site` is the venv's own site folder.
  InheritedFolders(const ShippedFiles& shipped, const std::string& site);

  /// From the prefix.
  [[nodiscard]] std::vector<std::string> folders() const;

  [[nodiscard]] bool holds(const Entry& entry) const { return !folder_of(entry.path).empty(); }

  /// Whether an entry has no use once the files have moved: a link to one of them, or conda's record in a plain venv.
  [[nodiscard]] bool is_left_behind(const Entry& entry) const;

  /// Both are spelt as the path of an entry.
  [[nodiscard]] std::string path_in_venv(const std::string& path) const;

 private:
  [[nodiscard]] std::string_view folder_of(std::string_view path) const;

  std::string site_;
  bool has_own_python_;
  std::map<std::string, std::string, std::less<>> sites_;  ///< For each folder, the one in it that has the packages.
};

}  // namespace cswbuild::exports
